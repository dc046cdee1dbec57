"""Progress as plain lines, which read as well in a log file as in a terminal."""

import contextlib
import datetime
import logging
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")
SECONDS = 15  # between lines, at most
_log = logging.getLogger(__name__)


def time_left(remaining: int, per_second: float) -> str:
    return f"{datetime.timedelta(seconds=round(remaining / per_second))} left"


class Speedometer:
    """Speed since it was last asked for."""

    def __init__(self, step: int) -> None:
        self._step, self._time = step, time.monotonic()

    def age(self) -> float:
        return time.monotonic() - self._time

    def steps_per_second(self, step: int) -> float:
        speed = (step - self._step) / self.age()
        self._step, self._time = step, time.monotonic()
        return speed

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        start = time.monotonic()
        yield
        self._time += time.monotonic() - start


def counted(items: Iterable[T], total: int | None = None, unit: str = "images") -> Iterator[T]:
    start = shown = time.monotonic()
    for done, item in enumerate(items, 1):
        yield item
        if (now := time.monotonic()) - shown > SECONDS:
            shown, speed = now, done / (now - start)
            if total:
                _log.info("%d/%d %s, %s", done, total, unit, time_left(total - done, speed))
            else:
                _log.info("%d %s, %.0f a second", done, unit, speed)
