"""The visual relationships of Open Images (Kuznetsova et al., IJCV 2020)."""

import contextlib
import itertools
import json
import pathlib
import re
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

from wsgg.data import spreadsheets
from wsgg.data.scene_graphs import normalize
from wsgg.sources import json_files
from wsgg.utils import boxes, files
from wsgg.utils.errors import UserError

_NAMES = re.compile(r"(?i).*(class|attribute).*\.csv")
Relationship = dict[str, str]  # a row, by its headings in lower case


def graphs(path: pathlib.Path, split: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Each image's line, and its place. Its rows may be anywhere, so they are sorted on disk."""
    names = _names(path)
    with contextlib.closing(sqlite3.connect("")) as db:
        db.execute("CREATE TABLE rows (image, fields)")
        with json_files.layout(str(path)):
            rows = ((row["imageid"], json.dumps(row)) for row in _rows(path))
            db.executemany("INSERT INTO rows VALUES (?, ?)", rows)
        ordered = db.execute("SELECT image, fields FROM rows ORDER BY image, rowid")
        for image, own in itertools.groupby(ordered, lambda row: row[0]):
            with json_files.layout(where := f"{path}: image {image}"):
                line = _line((json.loads(fields) for _, fields in own), names, where)
            yield {"id": image, "split": split} | line, where


def _cells(path: pathlib.Path) -> Iterator[list[str]]:
    first = next(filter(str.strip, files.read_lines(path, "file")), "")
    rows = spreadsheets.text_rows(path, "file", max(spreadsheets.SEPARATORS, key=first.count))
    return ([cell.strip() for cell in row.cells] for row in rows)


def _rows(path: pathlib.Path) -> Iterator[Relationship]:
    rows = _cells(path)
    headers = (list(map(str.lower, cells)) for cells in rows)
    header = next((cells for cells in headers if "labelname1" in cells), [])
    header = [name.replace("relationlabel", "relationshiplabel") for name in header]
    return (dict(zip(header, cells, strict=False)) for cells in rows)


def _names(path: pathlib.Path) -> dict[str, str]:
    """The labels' words, from the lists beside the file. "(made of)Leather" is "leather"."""
    lists = [p for p in sorted(path.parent.iterdir()) if _NAMES.fullmatch(p.name) and p != path]
    if not lists:
        raise UserError(f"{path}: needs class-descriptions.csv in the same folder, for its words")
    rows = (cells for each in lists for cells in _cells(each) if len(cells) > 1)
    return {cells[0]: normalize(re.sub(r"\(.*\)", " ", cells[1])) for cells in rows}


def _line(rows: Iterable[Relationship], names: dict[str, str], where: str) -> dict[str, Any]:
    """A label on a box is one object. "is" gives it an attribute."""
    places, objects, relations = dict[tuple, int](), list[dict[str, Any]](), []

    def word(label: str) -> str:
        if label not in names:
            raise UserError(f"{where}: no list of classes or attributes beside it has {label}")
        return names[label]

    def place(row: Relationship, end: int) -> int:
        name, box = word(row[f"labelname{end}"]), [float(row[f"{s}{end}"]) for s in boxes.SIDES]
        if (name, *box) not in places:
            places[name, *box] = len(objects)
            objects.append({"name": name, "box": box, "attributes": []})
        return places[name, *box]

    for row in rows:
        subject, predicate = place(row, 1), normalize(row["relationshiplabel"].replace("_", " "))
        if predicate == "is":
            objects[subject]["attributes"].append(word(row["labelname2"]))
        else:
            relations.append({"subject": subject, "predicate": predicate, "object": place(row, 2)})
    return {"objects": objects, "relations": relations}
