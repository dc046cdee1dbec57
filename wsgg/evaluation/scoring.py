"""Scores scene graph JSON Lines against annotations."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from wsgg import boxes
from wsgg.data.graph_lines import Graph
from wsgg.data.scene_graphs import BoxedTriples, TextGraph
from wsgg.data.vocabulary import normalize
from wsgg.errors import UserError
from wsgg.evaluation.grounding import GroundingAccuracy
from wsgg.evaluation.recall import Recall, Words, text_triples

_NOTHING = BoxedTriples([], np.zeros((0, 4)), np.zeros((0, 4)))


class Truth(NamedTuple):
    triples: BoxedTriples
    pixel: np.ndarray  # what is added to each box
    node_boxes: list[Any]


class Scores(NamedTuple):
    recall: Recall
    grounding: dict[str, float]
    missing: int  # annotated images with no prediction
    extra: int  # predictions of other images


def score(predictions: Iterable[Graph], annotations: Iterable[Graph], in_pixels: bool) -> Scores:
    """Relations are ranked as they are listed or, if all of an image's have a score, by that.

    A prediction's id is its image's id or, as that of a photo is, its image's file.
    """
    truths, by_file = {}, {}
    for key, graph in _by_id(annotations):
        truths[key], by_file[str(graph.fields.get("file"))] = _truth(graph, in_pixels), key
    if not any(truth.triples.words for truth in truths.values()):
        raise UserError("no annotated relation has boxes, so there is nothing to recall")
    recall, grounding, extra, has_groundings = Recall(), GroundingAccuracy(), 0, False
    count = len(truths)

    def add(truth: Truth, triples: BoxedTriples, found: np.ndarray, node_boxes: list) -> None:
        recall.add(
            _grown(truth.triples, truth.pixel), _grown(triples, truth.pixel), found + truth.pixel
        )
        true = [[box] if box else [] for box in truth.node_boxes]
        grounding.add(true, node_boxes or [None] * len(true))

    for key, graph in _by_id(predictions):
        if not (truth := truths.pop(key if key in truths else by_file.get(key, key), None)):
            extra += 1
            continue
        if all(each.get("score") is not None for each in graph.relations):
            graph.relations.sort(key=lambda each: -each["score"])
        triples, node_boxes = graph.boxed_triples(), _node_boxes(graph)
        if len(triples.words) < len(graph.relations):
            raise UserError(f"{graph.where}: a predicted relation's objects need boxes")
        if node_boxes and len(node_boxes) != len(truth.node_boxes):
            raise UserError(f"{graph.where}: its node_boxes aren't as many as the annotated ones")
        has_groundings |= bool(node_boxes)
        words = [(normalize(s), normalize(p), normalize(o)) for s, p, o in triples.words]
        found = np.array([each["box"] for each in graph.objects if each.get("box")]).reshape(-1, 4)
        add(truth, triples._replace(words=words), found, node_boxes)
    if len(truths) == count:
        raise UserError(f"no prediction has an annotated image's id, such as {next(iter(truths))}")
    for truth in truths.values():
        add(truth, _NOTHING, np.zeros((0, 4)), [])
    return Scores(recall, grounding.result() if has_groundings else {}, len(truths), extra)


def seen_triples(graphs: Iterable[Graph], recall: Recall) -> set[Words]:
    texts: Iterator[TextGraph] = (graph.text_graph() for graph in graphs)
    return {words for text in texts for words in text_triples(text) if words in recall.triples}


def _by_id(graphs: Iterable[Graph]) -> Iterator[tuple[str, Graph]]:
    """7 and "7" are the same image."""
    keys: set[str] = set()
    for graph in graphs:
        if (key := str(graph.id)) in keys:
            raise UserError(f"{graph.where}: repeats the id")
        keys.add(key)
        yield key, graph


def _truth(graph: Graph, in_pixels: bool) -> Truth:
    pixel = np.zeros(4, np.float32)
    if in_pixels:
        size = [graph.fields.get(key) for key in ("height", "width")]
        if not all(isinstance(side, int | float) and side > 0 for side in size):
            raise UserError(f"{graph.where}: --pixel_iou needs its width and height")
        pixel[2:] = 1 / np.array(size)
    return Truth(graph.boxed_triples(), pixel, _node_boxes(graph))


def _grown(triples: BoxedTriples, pixel: np.ndarray) -> BoxedTriples:
    return BoxedTriples(triples.words, triples.subject_boxes + pixel, triples.object_boxes + pixel)


def _node_boxes(graph: Graph) -> list[Any]:
    """Of all its text graphs, in a row."""
    try:
        texts = graph.fields.get("text_graphs") or ()
        found = [box for text in texts for box in text.get("node_boxes") or ()]
        given = np.array([box for box in found if box], float)
        boxes.check(given.reshape(len(given), 4), graph.where)
    except (AttributeError, TypeError, ValueError) as error:
        raise UserError(f"{graph.where}: node_boxes must be boxes or nulls") from error
    return found
