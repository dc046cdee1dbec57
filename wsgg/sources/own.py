"""Scene graph JSON Lines as training data."""

from collections.abc import Iterable, Iterator

import numpy as np

from wsgg.data import graph_lines
from wsgg.data.graph_lines import Graph
from wsgg.errors import UserError
from wsgg.sources.image import Image


def images(graphs: Iterable[Graph], reparse: bool = False) -> Iterator[Image]:
    """A line that `wsgg.parse` wrote is one caption of its image, and keeps its graph."""
    for graph in graphs:
        fields, where = graph.fields, graph.where
        captions = fields.get("captions") or fields.get("caption") or []
        captions = [captions] if isinstance(captions, str) else captions
        if not graph_lines.is_texts(captions):
            raise UserError(f"{where}: captions must be a list of strings")
        is_parsed = "caption_index" in fields
        triples = graph.boxed_triples()
        yield Image(
            graph.id,
            where,
            graph.split,
            str(fields.get("file") or ""),
            [] if is_parsed and not reparse else captions,
            [graph.text_graph()] if graph.objects else [],
            triples if triples.words else None,
            [np.reshape([each["box"] for each in graph.objects if each.get("box")], (-1, 4))],
            is_part=is_parsed,
        )
