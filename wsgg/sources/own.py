"""Scene graph JSON Lines as training data."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from wsgg.data import graph_lines
from wsgg.data.graph_lines import Graph
from wsgg.data.scene_graphs import TextGraph, text_to_json, to_json
from wsgg.sources.image import BoxedGraph, Image
from wsgg.utils.errors import UserError


def images(graphs: Iterable[Graph], reparse: bool = False) -> Iterator[Image]:
    """An image for each line. One from `wsgg.parse` keeps its graph, unless `reparse` is set."""
    for graph in graphs:
        fields, where = graph.fields, graph.where
        captions = fields.get("captions") or fields.get("caption") or []
        captions = [captions] if isinstance(captions, str) else captions
        if not graph_lines.is_texts(captions):
            raise UserError(f"{where}: captions must be a list of strings")
        is_parsed = "caption_index" in fields
        triples, objects = graph.boxed_triples(), graph.boxed_objects()
        width, height = fields.get("width"), fields.get("height")
        has_size = all(isinstance(side, int | float) and side > 0 for side in (width, height))
        yield Image(
            graph.id,
            where,
            graph.split,
            graph.key.file,
            [] if is_parsed and not reparse else captions,
            [graph.text_graph()] if graph.objects else [],
            triples if triples.words else None,
            objects if objects.names else None,
            is_part=is_parsed,
            size=(fields["width"], fields["height"]) if has_size else None,
            text_graphs=fields.get("text_graphs"),
        )


def to_learn_from(graphs: Iterable[Graph]) -> Iterator[Image]:
    """Each graph with its boxes, as a part of its image."""
    for graph in graphs:
        boxes = np.reshape([each.get("box") or [0] * 4 for each in graph.objects], (-1, 4))
        boxed = BoxedGraph(graph.text_graph(), boxes) if graph.objects else None
        yield Image(graph.id, graph.where, graph.split, graph.key.file, is_part=True, boxed=boxed)


def fields(image: Image) -> dict[str, Any]:
    """The reverse: an image's line, with boxes if it has any."""
    line: dict[str, Any] = {"id": image.id}
    line |= {key: value for key, value in (("file", image.file), ("split", image.split)) if value}
    line |= dict(zip(("width", "height"), image.size or (), strict=False))
    if image.annotations:
        return line | to_json(image.annotations)
    return line | text_to_json(image.graphs[0] if image.graphs else TextGraph())
