"""Caption tables: CSV or TSV, a caption in each row or in each of several columns."""

import csv
import itertools
import pathlib
import re
from collections.abc import Iterator
from typing import NamedTuple

from wsgg import files
from wsgg.data.graph_lines import split_name
from wsgg.errors import UserError
from wsgg.names import PHOTO_SUFFIX
from wsgg.sources.image import Image

# Headings, in lower case without spaces or punctuation. Of each list, the first found is used.
_CAPTION = ["captions?(text)?", "phrases?", "sentences?", "descriptions?", "comment", "text", "raw"]
_FILE = ["(image|img|photo)?(file|filename|path|filepath)", "(image|img|photo|picture)(name)?"]
_ID = ["(image|img|photo)id", *_FILE, "id"]
_SEPARATORS = "\t,;|"
_TITLE_LINES = 30


class Layout(NamedTuple):
    skip: int  # lines before the first row
    separator: str
    width: int
    captions: list[int]
    id: int | None = None
    file: int | None = None
    split: int | None = None


def find_layout(path: pathlib.Path, may_be_prose: bool) -> Layout | None:
    """From the header, or from a first row of a photo's name or a number, and a caption."""
    lines = list(itertools.islice(files.read_lines(path, "caption file"), _TITLE_LINES))
    found = []
    for number, line in enumerate(lines[:1] if may_be_prose else lines, 1):
        for separator in _SEPARATORS:
            cells = [re.sub(r"[\W_]", "", cell.lower()) for cell in line.split(separator)]
            if captions := _columns(cells, [rf"{name}\d*" for name in _CAPTION]):
                others = (_columns(cells, names) for names in (_ID, _FILE, ["split"]))
                firsts = (next(iter(columns), None) for columns in others)
                found.append(Layout(number, separator, len(cells), captions, *firsts))
    if found:  # A title can be the word "Captions" too.
        return max(found, key=lambda layout: (layout.id is not None, layout.width))
    first = next((line for line in lines if line.strip()), "")
    row = re.match(r'"?([^\t,;|"]+?)(?:#\d+)?"? *([\t,;|]) *"?[^\W\d]', first)
    if row and (PHOTO_SUFFIX.search(row[1]) or row[1].isdecimal()):
        is_prose = may_be_prose and row[1].isdecimal() and row[2] != "\t"  # "3, maybe 4 dogs"
        return None if is_prose else Layout(0, row[2], 2, [1], id=0)
    return None


def read(path: pathlib.Path, layout: Layout) -> Iterator[Image]:
    """Without an id column, a row's id is its position, from 0."""
    position = 0
    for number, cells in _rows(path, layout):
        where = f"{path}: line {number}"
        if not any(cell.strip() for cell in cells):
            continue
        if any(cell.strip() for cell in cells[layout.width :]):
            if layout.captions != [layout.width - 1] or (layout.separator == "\t"):
                raise UserError(f"{where}: has {len(cells)} cells, not {layout.width}")
            # The last column can hold unquoted separators, as in Flickr8k's captions.txt.
            cells[layout.width - 1 :] = [layout.separator.join(cells[layout.width - 1 :])]
        if len(cells) <= layout.captions[0]:
            raise UserError(f"{where}: ends before its caption")
        row = {None: ""} | {at: cell.strip() for at, cell in enumerate(cells)}
        name, file, split = (row.get(at, "") for at in (layout.id, layout.file, layout.split))
        if layout.id is not None and not name:
            raise UserError(f"{where}: has no image id")
        captions = [row.get(at, "") for at in layout.captions]
        yield Image(
            position if layout.id is None else _id(name),
            where,
            split_name(split, where),
            re.sub(r"#\d+$", "", file),
            captions if len(captions) == 1 else list(filter(None, captions)),
            is_part=True,
        )
        position += 1


def _columns(headings: list[str], names: list[str]) -> list[int]:
    matches = ([at for at, h in enumerate(headings) if re.fullmatch(name, h)] for name in names)
    return next(filter(None, matches), [])


def _rows(path: pathlib.Path, layout: Layout) -> Iterator[tuple[int, list[str]]]:
    """Each with the number of its first line."""
    lines = enumerate(files.read_lines(path, "caption file"), 1)
    for number, line in itertools.islice(lines, layout.skip, None):
        # A quoted cell can go on in the lines that follow.
        rest = (line for _, line in lines)
        reader = csv.reader(
            itertools.chain([line], rest),
            delimiter=layout.separator,
            skipinitialspace=f'{layout.separator} "' in line,
            strict=True,
        )
        try:
            yield number, next(reader)
        except csv.Error as error:
            if reader.line_num > 1:
                raise UserError(f"{path}: line {number}: a quote isn't closed ({error})") from error
            yield number, line.rstrip("\n").split(layout.separator)  # "Stop" sign, not CSV-quoted


def _id(cell: str) -> int | str:
    """Flickr8k numbers a photo's captions as "name.jpg#0", and data frames write 7 as 7.0."""
    if number := re.fullmatch(r"(0|[1-9][0-9]{0,17})(\.0+)?", cell):
        return int(number[1])
    name = re.sub(r"#\d+$", "", cell)
    return name if PHOTO_SUFFIX.search(name) else cell
