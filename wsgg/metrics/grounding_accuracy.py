"""Grounding accuracy: whether the entities of a text graph are put on their boxes."""

from collections.abc import Sequence

import numpy as np

from wsgg.data.scene_graphs import BoxedTriples, TextGraph, normalize
from wsgg.metrics.recall import IOU_THRESHOLD, text_triples
from wsgg.utils.boxes import pairwise_iou


def node_boxes(graph: TextGraph, annotations: BoxedTriples) -> list[list[np.ndarray]]:
    """The boxes that each node may have: those of the annotated triples with its edges' words."""
    edges = list(text_triples(graph))
    triples = [tuple(map(normalize, words)) for words in annotations.words]
    rows: dict[tuple, list[int]] = {}
    for row, words in enumerate(triples):
        rows.setdefault(words, []).append(row)
    boxes: list[list[np.ndarray]] = [[] for _ in graph.nodes]
    for number, (s, _, o) in enumerate(graph.edges):
        # A graph that was made from the annotations has them in order, which tells two men apart.
        for row in [number] if edges == triples else rows.get(edges[number], ()):
            boxes[s].append(annotations.subject_boxes[row])
            boxes[o].append(annotations.object_boxes[row])
    return boxes


class GroundingAccuracy:
    def __init__(self) -> None:
        self._right = self._nodes = 0

    def add(self, true: Sequence[Sequence], chosen: Sequence) -> None:
        """For each node, the boxes that it may have, and the one that it was given or None."""
        for boxes, box in zip(true, chosen, strict=True):
            if len(boxes):
                self._nodes += 1
                if box is not None:
                    iou = pairwise_iou(np.array(boxes), np.array([box]))
                    self._right += bool(iou.max() >= IOU_THRESHOLD)

    def result(self) -> dict[str, float]:
        if not self._nodes:
            return {}
        return {"grounding_accuracy": self._right / self._nodes, "grounding_n_node": self._nodes}
