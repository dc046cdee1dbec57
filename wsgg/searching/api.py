"""`wsgg.search`, which needs no TensorFlow."""

import functools
import os
import pathlib
from collections.abc import Iterable
from typing import Any

from wsgg.data import graph_lines, photo_files
from wsgg.searching import index
from wsgg.searching.searcher import Hit, Searcher

__all__ = ["Hit", "search"]


def search(
    graphs: str | os.PathLike | Iterable[Any],
    query: str,
    top: int = 10,
    *,
    spacy_model: str | None = None,
) -> list[Hit]:
    """The `top` photos that fit a sentence, the best first.

    `graphs` is a file, which stays open for later queries, or `SceneGraph`s or their dicts.
    """
    if isinstance(graphs, str | os.PathLike):
        path = pathlib.Path(graphs).absolute()
        searcher = _opened(path, photo_files.stamp(path))
    else:
        given: Iterable[Any] = graphs
        lines = (dict(each) if isinstance(each, dict) else each.to_json() for each in given)
        checked = (graph_lines.check(line, f"graph {n}") for n, line in enumerate(lines))
        searcher = Searcher(index.of_graphs(checked))
    return searcher.find(searcher.read(query, spacy_model), top)


@functools.lru_cache(maxsize=4)
def _opened(path: pathlib.Path, _: str) -> Searcher:
    return Searcher(index.of_file(path))
