"""Grounding accuracy: whether the entities of a text graph are put on their boxes."""

from collections.abc import Sequence

import numpy as np

from wsgg.data.scene_graphs import BoxedTriples, TextGraph, normalize
from wsgg.metrics.recall import IOU_THRESHOLD, text_triples
from wsgg.utils.boxes import pairwise_iou


def node_boxes(graph: TextGraph, annotations: BoxedTriples) -> list[list[np.ndarray]]:
    """The right boxes for each node: those of the annotated triples with its edges' words."""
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
    """Accumulates the share of nodes that are put on one of their boxes, at an IoU of 0.5."""

    def __init__(self) -> None:
        self._right = self._nodes = 0

    def add(self, true: Sequence[Sequence], chosen: Sequence) -> None:
        """Counts nodes. Each has its right boxes in `true`, and a box or None in `chosen`."""
        for boxes, box in zip(true, chosen, strict=True):
            if len(boxes):
                self._nodes += 1
                if box is not None:
                    iou = pairwise_iou(np.array(boxes), np.array([box]))
                    self._right += bool(iou.max() >= IOU_THRESHOLD)

    def result(self) -> dict[str, float]:
        """The accuracy and the number of nodes. Empty if no node had a right box."""
        if not self._nodes:
            return {}
        return {"grounding_accuracy": self._right / self._nodes, "grounding_n_node": self._nodes}
