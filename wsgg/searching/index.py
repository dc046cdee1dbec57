"""Graphs as tables of DuckDB. A large file's are kept beside it, until the file changes."""

import json
import logging
import os
import pathlib
from collections.abc import Iterable
from typing import Any

import duckdb

from wsgg.data import photo_files
from wsgg.data.graph_lines import Graph
from wsgg.data.scene_graphs import join_node, normalize
from wsgg.sources import formats
from wsgg.utils import files, progress
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)
_VERSION, _KEPT_FROM, _ROWS = 1, 2**21, 200_000  # bytes of a file; rows that are added at once
# A word is a predicate, or a kind: an object's name with its attributes.
_TABLES = {
    "photos": "photo INTEGER, fields VARCHAR",
    "objects": "photo INTEGER, place SMALLINT, kind INTEGER, score FLOAT, box FLOAT[]",
    "triples": "photo INTEGER, s SMALLINT, o SMALLINT, "
    "s_kind INTEGER, predicate INTEGER, o_kind INTEGER, score FLOAT",
    "words": "id INTEGER, word VARCHAR, is_predicate BOOLEAN",
}
# DuckDB would otherwise download extensions by itself.
_OFFLINE = {"autoinstall_known_extensions": False, "autoload_known_extensions": False}
Database = Any  # DuckDB's connection


def of_graphs(graphs: Iterable[Graph]) -> Database:
    """An index in memory."""
    _fill(database := duckdb.connect(config=_OFFLINE), graphs)
    return database


def of_file(path: pathlib.Path) -> Database:
    """The index of a file in any format of graphs."""
    is_large = path.is_file() and path.stat().st_size > _KEPT_FROM
    if not (is_large and os.access(path.parent, os.W_OK)):
        return of_graphs(formats.graphs(path))
    kept, source = path.with_name(f"{path.name}.index"), f"{_VERSION} {photo_files.stamp(path)}"
    if not (database := _opened(kept, source)):
        _log.info("Indexing it into %s, this once", kept)
        with files.atomic(kept) as partial, duckdb.connect(partial, config=_OFFLINE) as new:
            _fill(new, progress.counted(formats.graphs(path), unit="graphs"))
            new.execute("CREATE TABLE source AS SELECT ? AS stamp", [source])
        database = _opened(kept, source)
    return database


def _opened(path: pathlib.Path, source: str) -> Database | None:
    """None if it isn't there, is damaged or is of another version of the file."""
    # Attached, as DuckDB would give a second `connect` the file that the first has open.
    database, quoted = duckdb.connect(config=_OFFLINE), str(path).replace("'", "''")
    try:
        database.execute(f"ATTACH '{quoted}' AS kept (READ_ONLY); USE kept")
        is_fresh = database.execute("SELECT stamp FROM source").fetchall() == [(source,)]
    except duckdb.Error:
        is_fresh = False
    return database if is_fresh else database.close()


def _fill(database: Database, graphs: Iterable[Graph]) -> None:
    import pyarrow

    rows: dict[str, list[tuple]] = {name: [] for name in _TABLES}
    words: dict[tuple[str, bool], int] = {}

    def flush() -> None:
        for name, own in rows.items():
            if own:
                columns = {str(n): column for n, column in enumerate(zip(*own, strict=True))}
                database.from_arrow(pyarrow.table(columns)).insert_into(name)
                own.clear()

    def word(text: str, is_predicate: bool) -> int:
        if (key := (text, is_predicate)) not in words:
            words[key] = len(words)
            rows["words"].append((words[key], json.dumps(normalize(text)), is_predicate))
        return words[key]

    for name, columns in _TABLES.items():
        database.execute(f"CREATE TABLE {name} ({columns})")
    photo = -1
    for photo, graph in enumerate(graphs):
        known = {k: graph.fields[k] for k in ("id", "file", "width", "height") if k in graph.fields}
        rows["photos"].append((photo, json.dumps(known)))
        kinds = [
            word(join_node(o["name"], o.get("attributes") or ()), False) for o in graph.objects
        ]
        for place, each in enumerate(graph.objects):
            rows["objects"].append((photo, place, kinds[place], _score(each), each.get("box")))
        for each in graph.relations:
            s, predicate, o = each["subject"], word(each["predicate"], True), each["object"]
            rows["triples"].append((photo, s, o, kinds[s], predicate, kinds[o], _score(each)))
        if len(rows["triples"]) + len(rows["objects"]) > _ROWS:
            flush()
    if photo < 0:
        raise UserError("there are no graphs to search")
    flush()
    # In this order, a query reads only the blocks that have its words.
    database.execute(
        "CREATE OR REPLACE TABLE triples AS FROM triples ORDER BY s_kind, o_kind, photo"
    )


def _score(item: dict[str, Any]) -> float:
    return 1.0 if item.get("score") is None else min(max(float(item["score"]), 0.0), 1.0)
