"""Writes graphs, each as a line of JSON Lines has it, in the format of a file's name."""

import contextlib
import json
import pathlib
from collections.abc import Callable, Iterator
from typing import Any

from wsgg.converting import coco_relations, networks, triple_rows
from wsgg.utils import files

Add = Callable[[dict[str, Any]], object]
Writer = Callable[[pathlib.Path], contextlib.AbstractContextManager[Add]]


@contextlib.contextmanager
def _lines(path: pathlib.Path) -> Iterator[Add]:
    with files.writing(path) as file:
        yield lambda graph: file.write(json.dumps(graph, ensure_ascii=False) + "\n")


_TABLES: dict[str, Writer] = {".csv": triple_rows.as_csv, ".parquet": triple_rows.as_parquet}
BY_SUFFIX: dict[str, Writer] = {
    ".jsonl": _lines,
    **_TABLES,
    ".json": coco_relations.as_coco,
    ".graphml": networks.as_graphml,
    ".dot": networks.as_dot,
}


def writing(path: pathlib.Path) -> contextlib.AbstractContextManager[Add]:
    """For `--output`: a table if it is named as one, and JSON Lines under any other name."""
    return _TABLES.get(path.suffix.lower(), _lines)(path)
