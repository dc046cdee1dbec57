"""JSON files, read a piece at a time: Visual Genome's are several gigabytes once loaded."""

import codecs
import contextlib
import itertools
import pathlib
from collections.abc import Iterator
from typing import IO, Any

import ijson

from wsgg.utils import files
from wsgg.utils.errors import UserError


def items(path: pathlib.Path, prefix: str = "item") -> Iterator[Any]:
    """The entries of the top list, or with "images.item" those of the list "images"."""
    with _open(path) as file:
        yield from ijson.items(file, prefix, use_float=True)


def pairs(path: pathlib.Path) -> Iterator[tuple[str, Any]]:
    """The keys and values of the top object."""
    with _open(path) as file:
        yield from ijson.kvitems(file, "", use_float=True)


def first(path: pathlib.Path, prefix: str = "item") -> Any:
    """The first of the `items`, or None."""
    return next(items(path, prefix), None)


def first_value(path: pathlib.Path) -> str:
    """How the top object's first value that isn't empty starts, such as '["' or '{'."""
    marks = {"start_map": "{", "start_array": "[", "string": '"'}
    with _open(path) as file:
        start = ""
        for event, _ in itertools.islice(ijson.basic_parse(file, multiple_values=True), 1, 9999):
            if event == "end_array":
                start = ""
            elif event != "map_key":
                start += marks.get(event, "0")
                if start != "[":
                    break
    return start


def first_key(path: pathlib.Path) -> str | None:
    """The first key of the top object. None if the top is a list."""
    with _open(path) as file:
        events = ijson.basic_parse(file, multiple_values=True, buf_size=64)
        return (next(events)[1] or "") if next(events)[0] == "start_map" else None


@contextlib.contextmanager
def layout(where: str) -> Iterator[None]:
    """Turns a missing or mistyped field, in the code inside, into a message about `where`."""
    try:
        yield
    except (LookupError, TypeError, ValueError, AttributeError, ZeroDivisionError) as error:
        problem = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise UserError(f"{where}: isn't in the data set's layout: {problem}") from error


@contextlib.contextmanager
def _open(path: pathlib.Path) -> Iterator[IO[bytes]]:
    with files.reading(path, "file"), path.open("rb") as file:
        if file.read(3) != codecs.BOM_UTF8:
            file.seek(0)
        try:
            yield file
        except ijson.JSONError as error:
            problem = " ".join(str(error).split()).rstrip("-^ ").removesuffix("(right here)")
            raise UserError(f"{path}: isn't whole JSON in UTF-8: {problem}") from error
