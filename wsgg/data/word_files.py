"""Vocabulary files: a word or phrase to a row, perhaps with a count, an index or a role."""

import itertools
import logging
import pathlib
import re
from collections.abc import Callable
from typing import NamedTuple

from wsgg.data import spreadsheets
from wsgg.data.roles import Role
from wsgg.data.scene_graphs import normalize
from wsgg.data.spreadsheets import Row, heading, most
from wsgg.utils import files
from wsgg.utils.errors import UserError
from wsgg.utils.text import without_debris

_log = logging.getLogger(__name__)
DEFAULT_COUNT = 1000
_WHAT, _TITLE_ROWS = "vocabulary", 30
_EXPONENT = r"\d(?:[.,]\d+)?[eE]\+\d\d?"  # as a narrow column shows it
_NUMBER = rf"(?:{_EXPONENT}|\d+(?:[,. '\u00a0\u202f]\d{{3}})*(?:[.,]0+)?)"
# Rows with no separator but spaces: two numbers after the word, one on each side, or just one.
_SPACED = [
    re.compile(rf"\s*{cells}[\s,]*")
    for cells in [
        r"(.+?)\s+(\d+)\s+(\d+)",
        r"(\d+)\s+(.+?)\s+(\d+)",
        rf"(.+?)[\s:=]+({_NUMBER})",
        r"(\d+)[\s:=.)]+(.+?)",
    ]
]
_HEADINGS = {
    "count": r"n|(\D* )?(counts?|freq\w*|num|occur\w*|total)( \D*)?|number of \D+",
    "index": r"(\D+ )?(id|idx|index)|no|number|rank|#",
    "role": "role|type|kind",
    "word": r"((class|category|label|display|object) )?(word|phrase|term|token|name|label)s?"
    r"|class(es)?|categor(y|ies)|vocab(ulary)?|objects|predicates",
}
_ROLES = {
    Role.OBJECT: "objects?|entity|entities|noun",
    Role.PREDICATE: "predicates?|relations?",
    Role.OBJECT | Role.PREDICATE: "both",
}
_QUOTED_CELL = re.compile(r'(?<![^\n\t,;|])"[^"]+"(?![^\n\t,;|])')
_TITLE = re.compile(r"(?i)#.*\w.*|.*\w:|.*\b(vocabulary|word list|label map|words|classes)\b.*")


class ListedWord(NamedTuple):
    """One row of a vocabulary file."""

    word: str
    frequency: int = DEFAULT_COUNT
    role: Role = Role.UNKNOWN


class WordFiles(NamedTuple):
    """Files of other words for a model to predict. A kind that has no file keeps its words."""

    objects: str | None = None
    predicates: str | None = None
    detector: str | None = None  # the model's, if it is needed and its weights are a user's files

    def listed(self) -> dict[Role, str]:
        """The files that are given, by the role of their words."""
        both = {Role.OBJECT: self.objects, Role.PREDICATE: self.predicates}
        return {role: path for role, path in both.items() if path}


def read(path: str | pathlib.Path) -> list[ListedWord]:
    """The file's words in order, without its title, header or total. See docs/formats.md."""
    rows = _rows(pathlib.Path(path))
    header, body = _cut_ends(rows)
    kept = {row.number for row in body}
    if left_out := [row for row in rows if row.number not in kept and row is not header]:
        texts = ", ".join(repr(" ".join(row.cells).strip()) for row in left_out)
        _log.info("%s: left out as a title or a total: %s", path, texts)
    if not body:
        return []
    places, entries = _columns(header, body, str(path)), []
    for number, cells in body:
        word, count, role = (_cell(cells, places.get(kind)) for kind in ("word", "count", "role"))
        where = f"{path}: line {number}"
        if not word:
            continue
        if count and not _is_number(count):
            raise UserError(f"{where}: {count!r} after {word!r} isn't a count")
        if role and not _role(role):
            raise UserError(f"{where}: the role is {role!r}; it must be object, predicate or both")
        entries.append(
            ListedWord(normalize(word), _value(count or str(DEFAULT_COUNT)), _role(role))
        )
    return entries


def _rows(path: pathlib.Path) -> list[Row]:
    if path.suffix.lower() in (".json", ".pbtxt", ".yaml", ".yml"):
        raise UserError(f"{path}: a vocabulary is a text file or a table, with a word to a row")
    if spreadsheets.is_workbook(path):
        names = spreadsheets.sheet_names(path, _WHAT)
        sheets = [rows for n in names if (rows := list(spreadsheets.sheet_rows(path, _WHAT, n)))]
        if len(sheets) != 1:
            raise UserError(f"{path}: has {len(sheets)} sheets with words; it must have one")
        return [Row(number, [cell.strip() for cell in cells]) for number, cells in sheets[0]]
    lines = _lines(path)
    split = _splitter(list(lines.values()))
    rows = [Row(number, [cell.strip() for cell in split(line)]) for number, line in lines.items()]
    if len(rows) == 1 and not any(_is_number(c) or _role(c) or _kind(c) for c in rows[0].cells):
        return [Row(rows[0].number, [cell]) for cell in rows[0].cells if cell]  # "man, dog, on"
    return rows


def _lines(path: pathlib.Path) -> dict[int, str]:
    """The lines that aren't empty, by number. In a .csv file a quoted cell can span several."""
    text = without_debris(files.read_text(path, _WHAT))
    text = re.sub(r"(?m)^(```\w*$|[-*•] +(?=\w))", "", text)  # Markdown's
    if path.suffix.lower() == ".csv":  # \r is then a space that counts as a line.
        text = _QUOTED_CELL.sub(lambda cell: cell[0].replace("\n", "\r"), text)
    lines, number = {}, 1
    for line in text.split("\n"):
        if line.strip(f" {spreadsheets.SEPARATORS}"):
            lines[number] = line.replace("\r", " ")
        number += 1 + line.count("\r")
    return lines


def _splitter(lines: list[str]) -> Callable[[str], list[str]]:
    """Chooses how to cut lines: at tabs if there are any, else at what most lines have."""
    if not any("\t" in line.strip() for line in lines):
        for mark in ";|,":
            if most(lines[-100:], lambda line, mark=mark: mark in line.strip(f"{mark} ")):
                return lambda line: _joined_thousands(spreadsheets.split(line, mark), mark)
        for pattern in _SPACED:
            if most(lines[-100:], pattern.fullmatch):
                return lambda line: _spaced(pattern, line)
        return lambda line: spreadsheets.split(line.strip(" ,;|"), "\t")
    return lambda line: spreadsheets.split(line, "\t")


def _joined_thousands(cells: list[str], mark: str) -> list[str]:
    """man,1,200 is a word and one number."""
    is_cut = mark == "," and len(cells) > 2 and not _is_number(cells[0])
    return [cells[0], ",".join(cells[1:])] if is_cut and _is_number(",".join(cells[1:])) else cells


def _spaced(pattern: re.Pattern, line: str) -> list[str]:
    if found := pattern.fullmatch(line):
        return [cell.strip("\"'") for cell in found.groups()]
    return line.split() if all(map(_kind, line.split())) else [line]


def _cut_ends(rows: list[Row]) -> tuple[Row | None, list[Row]]:
    """The header, and the rows of words: not the title above, or a total below."""
    header, is_below_numbers = None, False
    for row in rows[:_TITLE_ROWS]:
        filled = [cell for cell in row.cells if cell]
        kinds = list(map(_kind, filled))
        if any(map(_is_number, filled)):
            is_below_numbers = True
            continue
        is_header = all(kinds) if is_below_numbers else any(kinds)
        if is_header and len(filled) > 1 and not any(map(_role, filled[1:])):
            header = row
            break
    if header:
        body = [row for row in rows[rows.index(header) :] if row.cells != header.cells]
    else:
        body = list(itertools.dropwhile(lambda row: _is_title(row, rows), rows))
    return header, body[:-1] if len(body) > 1 and _is_total(body[-1], body[:-1]) else body


def _is_title(row: Row, rows: list[Row]) -> bool:
    """Whether a row at the top is a title. Lacking a count isn't enough, as a word may too."""
    first, *others = [cell for cell in row.cells if cell] or [""]
    if others or row is rows[-1]:
        return first.endswith(":") and row is not rows[-1]
    if _TITLE.fullmatch(first) or _kind(first) == "word":
        return True
    sample = rows[-100:]
    stands_out = first != first.lower() and most(sample, lambda each: each.cells[0].islower())
    is_apart = rows[rows.index(row) + 1].number > row.number + 1
    is_apart &= most(list(itertools.pairwise(sample)), lambda two: two[1][0] == two[0][0] + 1)
    lacks_cells = most(sample, lambda each: len(list(filter(None, each.cells))) > 1)
    is_long = len(first.split()) > (1 if lacks_cells else 3) or bool(re.search(r"\d{4}", first))
    return sum([stands_out, is_apart, lacks_cells, is_long]) >= 2


def _is_total(row: Row, above: list[Row]) -> bool:
    """Whether a last row is a total, and not the word "total" listed like any other."""
    text = " ".join(row.cells).strip()
    label = re.sub(rf"\b{_NUMBER}\b|\b(words|rows|entries|items)\b", "", text)
    if not spreadsheets.TOTAL.fullmatch(label):
        return False
    sums = {len(above)} | {
        sum(_value(cell) for each in above if _is_number(cell := _cell(each.cells, place)))
        for place in range(len(row.cells))
    }
    is_sum = any(_value(number) in sums for number in re.findall(_NUMBER, text))
    return is_sum or label.strip() not in ("total", "sum")


def _columns(header: Row | None, body: list[Row], path: str) -> dict[str, int]:
    """The places of "word" and, if there are any, of "count" and "role"."""
    found: dict[str, list[int]] = {}
    for place in range(max(len(row.cells) for row in body)):
        cells = [cell for row in body if (cell := _cell(row.cells, place))]
        named = _kind(_cell(header.cells, place)) if header else ""
        if not cells:
            continue
        if 2 * sum(map(_is_number, cells)) >= len(cells):
            is_index = named != "count" and (named == "word" or _is_index(cells))
            kind = "index" if is_index or named == "index" else "count"
        elif "word" in found and (named == "role" or most(cells, _role)):
            kind = "role"
        else:
            kind = named or "word"
        found.setdefault(kind, []).append(place)
    if "word" not in found:
        raise UserError(f"{path}: has no column of words")
    for kind in "word", "count":
        places = found.get(kind, [])
        headed = [at for at in places if header and _kind(_cell(header.cells, at)) == kind]
        if len(headed or places) > 1:
            row = next(row for row in body if _cell(row.cells, places[1]))
            raise UserError(
                f"{path}: line {row.number}: has more columns than a word and its count; "
                f"head the right one {kind!r}"
            )
        found[kind] = headed or places
    return {kind: places[0] for kind, places in found.items() if places}


def _is_index(cells: list[str]) -> bool:
    """Whether numbers are indexes, which start at 0 or 1 and don't repeat, rather than counts."""
    numbers = [_value(cell) for cell in cells if _is_number(cell)]
    ordered = sorted(set(numbers))
    if len(numbers) < 2 or len(ordered) < len(numbers) or ordered[0] > 1:
        return False
    has_no_gap = ordered[-1] - ordered[0] == len(ordered) - 1
    if numbers == ordered:
        return has_no_gap or ordered[-1] < 2 * len(ordered)
    return has_no_gap and (ordered[0] == 0 or numbers != ordered[::-1])


def _kind(cell: str) -> str:
    """What a column with this heading holds: one of _HEADINGS, or ""."""
    text = heading(cell)
    return next((kind for kind, names in _HEADINGS.items() if re.fullmatch(names, text)), "")


def _role(cell: str) -> Role:
    fitting = (role for role, names in _ROLES.items() if re.fullmatch(names, cell.lower()))
    return next(fitting, Role.UNKNOWN) if cell else Role.UNKNOWN


def _cell(cells: list[str], place: int | None) -> str:
    return cells[place] if place is not None and place < len(cells) else ""


def _is_number(cell: str) -> bool:
    return bool(re.fullmatch(rf"'?{_NUMBER}'?", cell))


def _value(number: str) -> int:
    if re.fullmatch(_EXPONENT, number):
        return round(float(number.replace(",", ".")))
    return int(re.sub(r"[.,]0{1,2}\W*$|\D", "", number) or 0)
