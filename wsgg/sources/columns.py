"""Which row of a caption table is its header, and which columns hold what: docs/data.md."""

import re
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from wsgg.data.graph_lines import is_split
from wsgg.data.names import is_photo_name
from wsgg.data.spreadsheets import Row, heading, most
from wsgg.sources import unknown
from wsgg.utils.errors import UserError

TITLE_ROWS = 30  # The table starts within so many.
_OF = "((image|img|photo|picture) ?)"
# Headings. Of each list, the first pattern that fits any heading is used.
_CAPTION = [
    rf"{_OF}?captions?( ?text)?( \d+)?",
    rf"({_OF}?(phrase|sentence|description|text|alt ?text|raw)s?|[\w ]+ captions?)( \d+)?",
    r"captions? (?!(id|no|num|number|index|count|length|score|source|author|writer)\b)[\w ]+",
    r"comment( \d+)?",
    r"txt|title|prompt",  # open_clip's tables have "filepath" and "title".
]
_FILE = [rf"{_OF}?(file|file ?name|path|file ?path)|{_OF}(name)?"]
_ID = [rf"{_OF}id"]
_SPLIT = [r"([\w ]+ )?split( name)?"]
_MAYBE_SPLIT = ["(data ?|sub)?set|partition|fold|stage|phase|usage|group|type|"]  # or no heading


class NoCaptionsError(UserError):
    """No caption column was found."""


class Named(NamedTuple):
    """The columns that the user names, each by its heading or its number from 1."""

    captions: Sequence[str] = ()
    image: str = ""
    split: str = ""


class TableLayout(NamedTuple):
    """Where a table's rows start, and which columns hold what. Columns are counted from 0."""

    start: int  # the line of the first row of captions
    header: list[str]  # empty if there is none
    width: int
    captions: list[int]
    id: int | None
    file: int | None
    split: int | None
    has_more_columns: bool  # whether cells past `width` are columns, not pieces of the last


class Header(NamedTuple):
    """A row that could be the table's header, and the rows below it."""

    rank: tuple  # Of the ways to read a file, the highest has the best header.
    row: Row
    below: Sequence[Row]


def best_header(rows: Sequence[Row], named: Named, may_be_prose: bool) -> Header | None:
    """The row that is likeliest to be the header, or None.

    It heads a caption column, stands above any photo's name, and at best heads the images too.
    Under a title it must also fit the rows below, as a caption can have "photo, text," in it.
    """
    found = []
    for at, row in enumerate(rows[:TITLE_ROWS]):
        if any(map(is_photo_name, row.cells)):
            break
        headings, below = list(map(heading, row.cells)), rows[at + 1 :]
        wanted = [name for name in named.captions if not name.isdecimal()]
        captions = _find(headings, [re.escape(heading(name)) for name in wanted] or _CAPTION)
        if not captions or any(map(is_number, filter(None, row.cells))):
            continue
        given = [re.escape(heading(named.image))] if named.image else []
        headed = _find(headings, [*given, *_ID, *_FILE, "id"])[:1]
        if not headed and most(_column(below, captions[0]), _is_key):
            continue  # a title, such as "Captions"
        images = headed or _photo_columns(below)
        is_sure = any(most(_column(below, column), _is_key) for column in images)
        if not is_sure and (at or (may_be_prose and is_prose(row.cells))):
            lengths = [len(each.cells) > max(captions[0], *images, 0) for each in below]
            if may_be_prose or is_prose(row.cells) or 2 * sum(lengths) <= len(lengths):
                continue
        width = len(trimmed(row.cells))
        if headed:
            found.append(Header((is_sure, 2, -at, width), row, below))
        elif images:  # The last such row: those above it are titles.
            found.append(Header((is_sure, 1, at, width), row, below))
        elif wanted or not may_be_prose:
            found.append(Header((False, 0, width, -at, len(row.cells)), row, below))
    return max(found, key=lambda each: each.rank, default=None)


def under_header(header: Header, named: Named, where: str) -> TableLayout:
    """The layout of a table with this header. Two columns that fit equally are refused."""
    cells, below = trimmed(header.row.cells), header.below
    headings = list(map(heading, cells))

    def given(name: str) -> int:
        return _place(name, cells, where)

    def only(columns: list[int], what: str, flag: str) -> int | None:
        if len(columns) > 1:
            first, second = (cells[column].strip() for column in columns[:2])
            raise UserError(
                f"{where}: both {first!r} and {second!r} could hold the {what}; "
                f"name the column with --{flag}_column"
            )
        return columns[0] if columns else None

    captions = list(map(given, named.captions))
    if not captions:
        captions = _find(headings, _CAPTION)
        kinds = {re.sub(r" \d+$", "", headings[column]): column for column in captions}
        only(list(kinds.values()), "captions", "caption")

    if named.image:
        column = given(named.image)
        is_id = _find([headings[column]], [*_ID, "id"])
        own_id, file = (column, None) if is_id else (None, column)
    else:
        file = _file_column(_find(headings, _FILE), below)
        ids = _find(headings, _ID if file is not None else [*_ID, "id"])
        own_id = ids[0] if ids else None
        if file is None:
            unnamed = [c for c in _photo_columns(below) if c != own_id and c < len(cells)]
            file = only(unnamed, "photos' names", "image")

    splits = _find(headings, _SPLIT) or [
        column for column in _find(headings, _MAYBE_SPLIT) if _has_splits(_column(below, column))
    ]
    split = given(named.split) if named.split else only(splits, "splits", "split")
    has_more = most([row.cells[len(cells) :] for row in below], _has_own_cell)
    start = header.row.number + 1
    return TableLayout(start, header.row.cells, len(cells), captions, own_id, file, split, has_more)


def without_header(
    rows: Sequence[Row], named: Named, may_be_prose: bool, where: str
) -> TableLayout | None:
    """The layout of rows of a photo's name or a number, a caption and perhaps a split, or None."""

    def has_key(row: Row) -> bool:
        is_count = may_be_prose and is_prose(row.cells)  # "3, maybe 4 dogs"
        return (is_number(row.cells[0]) and not is_count) or any(map(is_photo_name, row.cells))

    needs_key = not named.captions or any(map(has_key, rows))

    def is_data(row: Row) -> bool:
        cells = trimmed(row.cells)
        is_numbering = cells == [str(n) for n in range(len(cells))]  # a data frame's header
        return len(cells) > 1 and not is_numbering and (has_key(row) or not needs_key)

    at = next((at for at, row in enumerate(rows[:TITLE_ROWS]) if is_data(row)), len(rows))
    above, rows = rows[:at], rows[at:]
    if not most(rows, is_data):
        return None
    widths = [len(trimmed(row.cells)) for row in rows if is_data(row)]
    width, first = min(widths), rows[0]
    has_split = any(map(_is_bare_split, _column(rows, width - 1)))
    if not has_split and max(widths) == width + 1 and _all(_column(rows, width), _is_bare_split):
        width += 1  # Some rows leave their split out.
    is_headed = above and len(trimmed(above[-1].cells)) >= width and above[-1].cells[0] != "0"
    if is_headed and not named.captions:
        raise no_captions(where, above[-1])

    def given(name: str) -> int:
        return _place(name, [""] * width, where)

    photos = _photo_columns(rows)
    image = given(named.image) if named.image else next(iter(photos), 0)
    split = None
    if named.split:
        split = given(named.split)
    elif width > 2:
        ends = [trimmed(row.cells)[-1] for row in rows if len(trimmed(row.cells)) >= width]
        splits = (column for column in range(width) if _all(_column(rows, column), is_split))
        split = width - 1 if _all(ends, is_split) else next(splits, None)
    captions = list(map(given, named.captions))
    if not captions:
        others = (column for column in range(width) if column not in (image, split))
        captions = [column for column in others if not _all(_column(rows, column), is_number)]
        if captions[-1:] == [width - 1] and all(is_prose(r.cells[captions[0] :]) for r in rows):
            captions, width = captions[:1], captions[0] + 1
        if len(captions) != 1:
            raise UserError(
                f"{where}: has no header, and line {first.number} has {len(first.cells)} cells; "
                "name the captions' by its number with --caption_column"
            )
    has_more = most([row.cells[width:] for row in rows], _has_own_cell)
    own_id, file = (None, image) if image in photos else (image, None)
    return TableLayout(first.number, [], width, captions, own_id, file, split, has_more)


def after_photo_names(rows: Sequence[Row]) -> TableLayout | None:
    """The layout of rows of a name and a caption, if every row starts with a photo's name."""
    if _all(rows, lambda row: is_photo_name(row.cells[0])):
        return TableLayout(0, [], 2, [1], None, 0, None, False)
    return None


def no_captions(where: str, first: Row | None, named: Named | None = None) -> UserError:
    """The error for a table without a caption column, which shows its `first` row."""
    seen = f"; line {first.number} is {[c[:30] for c in first.cells[:8]]}" if first else ""
    if named and named.captions:
        return NoCaptionsError(f"{where}: has no column {named.captions[0]!r}{seen}")
    return NoCaptionsError(
        f"{where}: has no header that names a caption column, such as image,caption{seen}. "
        f"--caption_column and --image_column name other columns. {unknown.ACCEPTED}"
    )


def is_number(cell: str) -> bool:
    """Whether a cell is a whole number, such as 7 or 7.0."""
    return bool(re.fullmatch(r"\s*\d+(\.0+)?\s*", cell))


def is_prose(cells: Sequence[str]) -> bool:
    """Whether cells are one sentence that was cut at its commas, which have spaces after them."""
    return len(cells) > 1 and not _has_own_cell(cells[1:])


def _has_own_cell(cells: Sequence[str]) -> bool:
    return any(re.match(r"(?!\d{3}\b)\S", cell) for cell in cells)  # "1,000" is one number.


def _has_splits(cells: Sequence[str]) -> bool:
    return 2 * sum(map(is_split, cells)) >= len(cells) > 0


def _is_bare_split(cell: str) -> bool:
    return is_split(cell) and not cell.startswith(" ")


def _is_key(cell: str) -> bool:
    return is_number(cell) or is_photo_name(cell)


def _find(headings: Sequence[str], patterns: Iterable[str]) -> list[int]:
    fitting = ([at for at, h in enumerate(headings) if re.fullmatch(p, h)] for p in patterns)
    return next(filter(None, fitting), [])


def _place(name: str, cells: Sequence[str], where: str) -> int:
    """The position of the column with this heading or number."""
    for same in str.strip, heading:
        if places := [at for at, cell in enumerate(cells) if cell and same(cell) == same(name)]:
            return places[0]
    if name.isdecimal() and 1 <= int(name) <= len(cells):
        return int(name) - 1
    columns = [cell.strip() for cell in cells] if any(cells) else f"1 to {len(cells)}"
    raise UserError(f"{where}: has no column {name!r}, only {columns}")


def _file_column(columns: list[int], rows: Sequence[Row]) -> int | None:
    """Of several columns, the one that has photos' names with the fullest paths."""

    def rank(column: int) -> tuple[bool, int]:
        cells = _column(rows, column)
        return most(cells, is_photo_name), sum(len(re.findall(r"[/\\]", c)) for c in cells)

    return max(columns, key=rank, default=None)


def _photo_columns(rows: Sequence[Row]) -> list[int]:
    """The columns that mostly hold photos' names, not counting web addresses."""
    return [
        column
        for column in range(max((len(row.cells) for row in rows), default=0))
        if 2 * sum(is_photo_name(c) and "://" not in c for c in _column(rows, column)) > len(rows)
    ]


def _column(rows: Sequence[Row], column: int) -> list[str]:
    """Its cells that aren't empty."""
    return [row.cells[column] for row in rows if "".join(row.cells[column : column + 1]).strip()]


def trimmed(cells: list[str]) -> list[str]:
    """The cells without the empty ones at the end."""
    return cells[: max((at + 1 for at, cell in enumerate(cells) if cell.strip()), default=0)]


def _all(items: Sequence, holds: Callable[..., object]) -> bool:
    return bool(items) and all(map(holds, items))
