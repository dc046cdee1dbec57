"""The rows of CSV, TSV and .xlsx files, as cells of text, whatever the columns mean."""

import collections
import contextlib
import csv
import pathlib
import re
import warnings
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from wsgg.data.names import is_photo_name
from wsgg.utils import files
from wsgg.utils.errors import UserError

SEPARATORS = "\t,;|"
TOTAL = re.compile(r"(?i)\W*((grand |sub)?totals?|sum)\W*")  # the first cell of a total row
_WORKBOOKS, _OTHER_WORKBOOKS = (".xlsx", ".xlsm"), (".xls", ".xlsb", ".ods", ".numbers")


class QuoteError(UserError):
    """A quoted cell has no end."""


class Row(NamedTuple):
    """A row of a table, and where it is in the file."""

    number: int  # of its first line, from 1
    cells: list[str]


def is_workbook(path: pathlib.Path) -> bool:
    """Whether the file is named as an .xlsx workbook. Other kinds of workbook are refused."""
    if path.suffix.lower() in _OTHER_WORKBOOKS:
        raise UserError(f"{path}: {path.suffix} files aren't read; save it as .xlsx or as CSV")
    return path.suffix.lower() in _WORKBOOKS


def sheet_names(path: pathlib.Path, what: str) -> list[str]:
    """The names of the sheets that aren't hidden. `what` names the file in messages."""
    with _workbook(path, what) as book:
        return [sheet.title for sheet in book.worksheets if sheet.sheet_state == "visible"]


def sheet_rows(path: pathlib.Path, what: str, name: str) -> Iterator[Row]:
    """The rows that aren't empty. A formula gives the value that was saved with it."""
    with _workbook(path, what) as book:
        book[name].reset_dimensions()  # Some programs state too few rows.
        for number, values in enumerate(book[name].values, 1):
            cells = ["" if value is None else str(value) for value in values]
            if "".join(cells).strip():
                yield Row(number, cells)


def text_rows(path: pathlib.Path, what: str, separator: str) -> Iterator[Row]:
    """The rows that aren't empty. A quoted cell can go on in the lines that follow.

    Many programs don't quote at all, so a quote that would swallow other rows is only a character.
    """
    lines = enumerate(files.read_lines(path, what), 1)
    returned: collections.deque[tuple[int, str]] = collections.deque()

    def next_line() -> tuple[int, str] | None:
        return returned.popleft() if returned else next(lines, None)

    def row_lines(first: str, taken: list[tuple[int, str]]) -> Iterator[str]:
        yield first
        while following := next_line():
            taken.append(following)
            if _likeness(first, following[1], separator):
                return
            yield following[1]

    while numbered := next_line():
        (number, line), taken = numbered, list[tuple[int, str]]()
        try:
            cells = next(_reader(row_lines(line, taken), line, separator))
        except csv.Error as error:
            if taken and separator != "\t" and _likeness(line, taken[-1][1], separator) != "sure":
                raise QuoteError(
                    f"{path}: line {number}: a quote isn't closed before line {taken[-1][0]}; "
                    'in a quoted cell, write " as ""'
                ) from error
            cells = _unquoted(line, separator)
            returned.extendleft(reversed(taken))
        if "".join(cells).strip():
            yield Row(number, cells)


def split(line: str, separator: str) -> list[str]:
    """One line's cells."""
    try:
        return next(_reader(iter([line]), line, separator))
    except csv.Error:
        return _unquoted(line, separator)


def heading(cell: str) -> str:
    """The form in which headings are compared: "Image_ID (new)" becomes "image id"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z\d])", " ", re.sub(r"\(.*\)|\[.*\]", "", cell))
    return " ".join(re.findall(r"[^\W_]+|[,;|\t#]", spaced.lower()))


def most(items: Sequence, holds: Callable[..., object]) -> bool:
    """Whether `holds` is true of over half of the items."""
    return 2 * sum(bool(holds(item)) for item in items) > len(items)


def _reader(lines: Iterator[str], first: str, separator: str) -> Iterator[list[str]]:
    is_spaced = first.partition(separator)[2].startswith(" ") and f'{separator} "' in first
    return csv.reader(lines, delimiter=separator, skipinitialspace=is_spaced, strict=True)


def _unquoted(line: str, separator: str) -> list[str]:
    return line.rstrip("\n").split(separator)


def _likeness(first: str, line: str, separator: str) -> str:
    """Whether `line` is a row of its own, and no part of a cell of `first`: "sure" or "likely"."""
    if separator == "\t" and "\t" in line.partition('"')[0]:
        return "sure"
    cells = _unquoted(line, separator)
    columns = list(zip(_unquoted(first, separator), cells, strict=False))
    if len(columns) > 1 and any(all(map(is_photo_name, column)) for column in columns):
        return "sure"
    is_numbered = len(columns) > 1 and all(cell.isdecimal() for cell in columns[0])
    return "likely" if is_numbered and not re.match(r" |\d{3}\b", cells[1]) else ""


@contextlib.contextmanager
def _workbook(path: pathlib.Path, what: str) -> Iterator[Any]:
    import openpyxl

    with files.reading(path, what), path.open("rb") as file:
        try:
            with warnings.catch_warnings(action="ignore"):  # of styles that it doesn't know
                book = openpyxl.load_workbook(file, read_only=True, data_only=True)
            yield book
        except Exception as error:  # A damaged workbook can raise anything.
            raise UserError(f"{path}: isn't a whole .xlsx workbook ({error})") from error
