"""Work on Apache Beam, which is an extra and so is imported late."""

import importlib.util
import shlex
from collections.abc import Callable, Sequence

from wsgg.utils.errors import UserError


def check(options: str | None) -> None:
    """Refuses --beam_options before any work, if Beam isn't there."""
    if options and not importlib.util.find_spec("apache_beam"):
        raise UserError("--beam_options needs Apache Beam: install the extra, '.[beam]'")


def for_each[T](work: Callable[[T], None], pieces: Sequence[T], options: str) -> None:
    """Calls `work` on each piece, wherever the runner of the `options` does, and waits."""
    import apache_beam as beam

    try:
        pipeline = beam.Pipeline(argv=shlex.split(options))
    except ValueError as error:
        raise UserError(f"--beam_options: {error}") from error
    with pipeline:
        _ = pipeline | beam.Create(pieces) | beam.Reshuffle() | beam.Map(work)
