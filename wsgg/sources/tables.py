"""Caption tables: CSV, TSV or .xlsx, with a caption or a list of them in one column or several."""

import ast
import contextlib
import functools
import itertools
import json
import pathlib
import re
import warnings
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wsgg.data import spreadsheets
from wsgg.data.graph_lines import is_split, split_name
from wsgg.data.names import is_photo_name
from wsgg.data.spreadsheets import Row
from wsgg.sources import columns, unknown
from wsgg.sources.columns import Named, TableLayout
from wsgg.sources.image import Dropped, Image
from wsgg.utils import files
from wsgg.utils.errors import UserError

_WHAT = "caption file"
_SAMPLE = columns.TITLE_ROWS + 70  # rows, which the layout is told from
_STRING = r"""(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')"""
_LIST = re.compile(rf"\[\s*(?:{_STRING}[,\s]*)*\]")


class RowReader(NamedTuple):
    """One way to get rows from a file: with one separator, or from one sheet."""

    where: str
    separator: str  # "" for a sheet
    rows: Callable[[], Iterator[Row]]

    def sample(self) -> list[Row]:
        """The first rows, which the layout is told from."""
        rows: list[Row] = []
        with contextlib.suppress(spreadsheets.QuoteError):  # It may be the wrong separator.
            rows.extend(itertools.islice(self.rows(), _SAMPLE))
        return rows


class Table(NamedTuple):
    """A file's rows, and which of their columns hold what."""

    reader: RowReader
    layout: TableLayout

    @property
    def names_images(self) -> bool:
        """Whether a column says which image a row is about."""
        return self.layout.id is not None or self.layout.file is not None


def find(path: pathlib.Path, named: Named, may_be_prose: bool = False) -> Table | None:
    """Works out a file's separator or sheet, and its columns.

    If it `may_be_prose`, a caption to a line, None means that it is no table.
    """
    if not spreadsheets.is_workbook(path):
        rows = functools.partial(spreadsheets.text_rows, path, _WHAT)
        ways = [
            RowReader(str(path), s, functools.partial(rows, s)) for s in spreadsheets.SEPARATORS
        ]
        spaced = RowReader(str(path), " ", functools.partial(_names_and_text, path))
        return _table(ways, named, may_be_prose, spaced)

    tables, errors = {}, []
    for sheet in spreadsheets.sheet_names(path, _WHAT):
        rows_of_sheet = functools.partial(spreadsheets.sheet_rows, path, _WHAT, sheet)
        try:
            tables[sheet] = _table([RowReader(f"{path}: {sheet}", "", rows_of_sheet)], named, False)
        except columns.NoCaptionsError as error:
            errors.append(error)
    if len(tables) > 1:
        raise UserError(
            f"{path}: the sheets {list(tables)} all hold captions; "
            "join them, with a split column if they are splits, or hide all but one"
        )
    if not tables:
        raise errors[0] if errors else UserError(f"{path}: has no sheet")
    return next(iter(tables.values()))


def of_reader(reader: RowReader, named: Named) -> Table:
    """The columns of rows whose first is known to be their header."""
    first, *below = reader.sample()
    header = columns.best_header([first, *below], named, False)
    if not (header and header.row == first):
        raise columns.NoCaptionsError(
            f"{reader.where}: has no caption among its keys {first.cells[:12]}; --caption_column "
            f"names another. {unknown.ACCEPTED}"
        )
    return Table(reader, columns.under_header(header, named, reader.where))


def read(table: Table) -> Iterator[Image | Dropped]:
    """Each row as a part of its image. Without an image column, its id is its position from 0."""
    (source, separator, rows), layout = table
    unit, positions = "line" if separator else "row", itertools.count()
    for number, given in rows():
        where = f"{source}: {unit} {number}"
        if number < layout.start or given == layout.header:  # Joined files repeat their header.
            continue
        cells = _fitted(given, layout, separator, where)
        row = {None: ""} | {at: cell.strip() for at, cell in enumerate(cells)}
        texts = [row.get(at, "") for at in layout.captions]
        if table.names_images and _is_total(cells):
            continue
        if len(cells) <= layout.captions[0] and separator:
            yield Dropped(where, "the row ends before its caption")
            continue
        own_id, file = (_name(row.get(at, "")) for at in (layout.id, layout.file))
        if not table.names_images:
            own_id = next(positions)
        elif own_id == file == "":
            raise UserError(f"{where}: has no image id")
        captions = [caption for text in texts for caption in _captions(text)]
        yield Image(
            file if own_id == "" else own_id,
            where,
            split_name(row.get(layout.split), where),
            str(file),
            captions if len(captions) == 1 else list(filter(None, captions)),
            is_part=True,
        )


def _table(
    ways: list[RowReader], named: Named, may_be_prose: bool, spaced: RowReader | None = None
) -> Table | None:
    """The separator is the one that gives the best header or, without any, rows of a known form."""
    samples = {way: way.sample() for way in ways}
    headers = {way: columns.best_header(rows, named, may_be_prose) for way, rows in samples.items()}
    ranked = [(header, way) for way, header in headers.items() if header]
    header, best = max(ranked, key=lambda each: each[0].rank, default=(None, ways[0]))
    # A header of one cell can be a title above rows that have none.
    if not header or sum(bool(cell.strip()) for cell in header.row.cells) == 1:
        for way, rows in samples.items():
            if layout := columns.without_header(rows, named, may_be_prose, way.where):
                return Table(way, layout)
    if header:
        return Table(best, columns.under_header(header, named, best.where))
    if spaced and (layout := columns.after_photo_names(spaced.sample())):
        return Table(spaced, layout)
    if may_be_prose and not named.captions:
        return None
    firsts = [rows[0] for rows in samples.values() if rows]
    widest = max(firsts, key=lambda row: len(row.cells), default=None)
    raise columns.no_captions(best.where, widest, named)


def _names_and_text(path: pathlib.Path) -> Iterator[Row]:
    """Each line, cut at its first space."""
    lines = enumerate(files.read_lines(path, _WHAT), 1)
    return (Row(number, line.split(maxsplit=1)) for number, line in lines if line.strip())


def _fitted(cells: list[str], layout: TableLayout, separator: str, where: str) -> list[str]:
    """A row's cells, with a caption joined again that was cut at its own unquoted commas."""
    cells = cells[: max(len(columns.trimmed(cells)), layout.width)]
    extra, column = len(cells) - layout.width, layout.captions[-1]
    if extra <= 0 or not separator:
        return cells
    pieces, rest = cells[column : column + extra + 1], cells[column + extra + 1 :]
    is_prose = columns.is_prose(pieces)
    if len(cells) <= len(layout.header) and not is_prose:
        return cells  # a column with no heading
    if rest:
        can_join = is_prose and layout.split == column + 1 == layout.width - 1
    else:
        can_join = is_prose or not (layout.has_more_columns or is_split(pieces[-1]))
    if separator == "\t" or len(layout.captions) > 1 or not can_join:
        raise UserError(
            f"{where}: has {len(cells)} cells, not {layout.width}; "
            "give every column a heading, and quote a cell that has a separator in it"
        )
    return [*cells[:column], separator.join(pieces), *rest]


def _is_total(cells: list[str]) -> bool:
    first, *others = filter(str.strip, cells)
    return bool(spreadsheets.TOTAL.fullmatch(first)) and not any(map(str.isalpha, "".join(others)))


def _captions(cell: str) -> list[str]:
    """A cell is one caption, or a list of them as JSON, Python or NumPy prints it."""
    if not _LIST.fullmatch(cell):
        return [cell]
    with contextlib.suppress(ValueError):
        return [text.strip() for text in json.loads(cell)]
    try:
        with warnings.catch_warnings(action="ignore"):
            return [ast.literal_eval(text).strip() for text in re.findall(_STRING, cell)]
    except SyntaxError, ValueError:
        return [cell]


def _name(cell: str) -> int | str:
    """Flickr8k numbers a photo's captions as "name.jpg#0", and data frames write 7 as 7.0."""
    if number := re.fullmatch(r"(0|[1-9][0-9]{0,17})(\.0+)?", cell):
        return int(number[1])
    return re.sub(r"#\d+$", "", cell) if is_photo_name(cell) else cell
