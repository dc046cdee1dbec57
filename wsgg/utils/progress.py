"""Progress: a bar on a terminal, and plain lines anywhere else, as in a log file."""

import contextlib
import datetime
import logging
import sys
import time
from collections.abc import Iterable, Iterator

import tqdm

SECONDS = 15  # between plain lines, at most
_log = logging.getLogger(__name__)


def bar(total: int | None, unit: str, done: int = 0) -> tqdm.tqdm:
    """A bar that is drawn only on a terminal; its `disable` says if not. Quick work shows none."""
    is_terminal = sys.stdout.isatty() and sys.stderr.isatty()
    return tqdm.tqdm(
        total=total, initial=done, unit=f" {unit}", disable=not is_terminal, delay=1, leave=False
    )


def counted[T](items: Iterable[T], total: int | None = None, unit: str = "images") -> Iterator[T]:
    """Yields the items, and shows how many are done."""
    start = shown = time.monotonic()
    with bar(total, unit) as drawn:
        for done, item in enumerate(items, 1):
            yield item
            drawn.update()
            if done == 1:  # It waited for models to load, and says nothing of the speed.
                start = shown = time.monotonic()
            elif drawn.disable and (now := time.monotonic()) - shown > SECONDS:
                shown, speed = now, (done - 1) / (now - start)
                if total:
                    _log.info("%d/%d %s, %s", done, total, unit, time_left(total - done, speed))
                else:
                    _log.info("%d %s, %.0f a second", done, unit, speed)


def time_left(remaining: int, per_second: float) -> str:
    """The time that the `remaining` work will take, as in "0:01:30 left"."""
    return f"{datetime.timedelta(seconds=round(remaining / per_second))} left"


class AboveBars(logging.StreamHandler):
    """Writes log lines without tearing a bar that is being drawn."""

    def emit(self, record: logging.LogRecord) -> None:
        """Clears the bars, writes the line, and draws them again."""
        with tqdm.tqdm.external_write_mode(self.stream):
            super().emit(record)


class Speedometer:
    """Measures steps a second, each time since it was last read."""

    def __init__(self, step: int) -> None:
        self._step, self._time = step, time.monotonic()

    def age(self) -> float:
        """The seconds since it was last read."""
        return time.monotonic() - self._time

    def steps_per_second(self, step: int) -> float:
        """The speed since it was last read, given the present step."""
        speed = (step - self._step) / self.age()
        self._step, self._time = step, time.monotonic()
        return speed

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """A context whose time doesn't count."""
        start = time.monotonic()
        yield
        self._time += time.monotonic() - start
