"""A table with a row for each triple. docs/formats.md has its columns."""

import contextlib
import csv
import pathlib
from collections.abc import Callable, Iterator
from typing import Any

from wsgg.utils import files
from wsgg.utils.text import as_cell, as_unicode

_ENDS, _SIDES = ("subject", "object"), {"xmin": 1, "ymin": 0, "xmax": 3, "ymax": 2}
COLUMNS = {
    **dict.fromkeys(["id", "file", "subject", "predicate", "object"], "string"),
    **dict.fromkeys(["score", "subject_score", "object_score"], "double"),
    **dict.fromkeys(["subject_attributes", "object_attributes"], "string"),
    **dict.fromkeys(["subject_index", "object_index"], "int32"),
    **{f"{end}_{side}": "double" for end in _ENDS for side in _SIDES},
    **dict.fromkeys(["width", "height"], "double"),
}
_GROUP = 50_000  # rows of a Parquet file that are written at once


def rows(graph: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """Boxes are in pixels. If the photo's size isn't known, it counts as 1 by 1."""
    width, height = graph.get("width") or 1, graph.get("height") or 1
    image = {"id": as_unicode(graph["id"]), "file": as_unicode(graph.get("file") or "")}
    ends: dict[str, list[dict[str, Any]]] = {end: [] for end in _ENDS}
    for index, each in enumerate(graph["objects"]):
        own = {"": as_unicode(each["name"]), "_score": each.get("score"), "_index": index}
        own["_attributes"] = as_unicode(", ".join(each.get("attributes") or ()))
        for side, place in _SIDES.items() if each.get("box") else ():
            own[f"_{side}"] = round(each["box"][place] * (width if place % 2 else height), 4)
        for end in _ENDS:
            ends[end].append({end + key: value for key, value in own.items()})
    blank = dict.fromkeys(COLUMNS) | image | {"width": width, "height": height}
    for relation in graph["relations"]:
        said = {"predicate": as_unicode(relation["predicate"]), "score": relation.get("score")}
        yield (
            blank | said | ends["subject"][relation["subject"]] | ends["object"][relation["object"]]
        )


@contextlib.contextmanager
def as_csv(path: pathlib.Path) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields the function that adds a graph."""
    with files.writing(path) as file:
        writer = csv.writer(file)
        writer.writerow(COLUMNS)
        yield lambda graph: writer.writerows(map(as_cell, row.values()) for row in rows(graph))


@contextlib.contextmanager
def as_parquet(path: pathlib.Path) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields the function that adds a graph."""
    import pyarrow
    from pyarrow import parquet

    schema, waiting = pyarrow.schema(COLUMNS.items()), list[dict[str, Any]]()
    with files.atomic(path) as partial, parquet.ParquetWriter(partial, schema) as writer:

        def flush() -> None:
            writer.write_table(pyarrow.Table.from_pylist(waiting, schema))
            waiting.clear()

        def add(graph: dict[str, Any]) -> None:
            waiting.extend(rows(graph))
            if len(waiting) >= _GROUP:
                flush()

        yield add
        flush()
