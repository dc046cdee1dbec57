"""Recall, JSON and pictures, on cases worked out by hand."""

import numpy as np
import pytest

from wsgg.data.scene_graphs import BoxedTriples, to_json
from wsgg.metrics.recall import Recall, recall_ranks
from wsgg.visualize import drawing

WHOLE, HALF, LESS = [0, 0, 1, 1], [0, 0, 1, 0.5], [0, 0, 1, 0.25]
RIDES, WEARS = ("man", "on", "horse"), ("man", "wearing", "hat")


def triples(*rows):
    boxes = np.array([row[1:] for row in rows], np.float32).reshape(-1, 2, 4)
    return BoxedTriples([row[0] for row in rows], boxes[:, 0], boxes[:, 1])


def test_a_prediction_needs_the_words_and_half_of_both_boxes():
    annotations = triples(
        (RIDES, WHOLE, WHOLE), (("Man", "ON", "horse"), WHOLE, WHOLE), (WEARS, WHOLE, WHOLE)
    )
    predictions = triples(
        (RIDES, WHOLE, LESS), (RIDES, LESS, WHOLE), (RIDES, HALF, HALF), (RIDES, WHOLE, WHOLE)
    )
    assert recall_ranks(annotations, predictions).tolist() == [2, 2, np.inf]


def test_pooled_and_per_image_recall():
    hit, miss = (RIDES, WHOLE, WHOLE), (WEARS, LESS, LESS)
    recall = Recall()
    recall.add(triples(hit), triples(*[miss] * 49, hit))
    recall.add(triples(hit, hit, (WEARS, WHOLE, WHOLE)), triples(*[miss] * 50, hit))
    recall.add(triples(hit), triples())
    recall.add(triples(), triples(hit))
    assert recall.result() == pytest.approx(
        {
            "scene_graph_n_example": 4,
            "scene_graph_recall@50": 1 / 5,
            "scene_graph_recall@100": 3 / 5,
            "scene_graph_per_image_recall@50": 1 / 3,
            "scene_graph_per_image_recall@100": (1 + 2 / 3) / 3,
        }
    )


def test_a_box_with_two_names_is_two_objects():
    graph = triples((RIDES, HALF, WHOLE), (WEARS, HALF, WHOLE))._replace(
        log_prob=np.log([0.5, 0.25]),
        subject_scores=np.array([0.9, 0.8]),
        object_scores=np.array([0.7, 0.6]),
    )
    assert to_json(graph) == {
        "objects": [
            {"name": "man", "box": HALF, "score": 0.9},
            {"name": "horse", "box": WHOLE, "score": 0.7},
            {"name": "hat", "box": WHOLE, "score": 0.6},
        ],
        "relations": [
            {"subject": 0, "predicate": "on", "object": 1, "score": 0.5},
            {"subject": 0, "predicate": "wearing", "object": 2, "score": 0.25},
        ],
    }


def test_odd_names_and_boxes_are_drawn():
    odd = triples((("é" * 500, "two\nlines", ""), [0.9, 0.9, 0.1, 0.1], [-1, -1, 2, 2]))
    empty, full = (np.asarray(drawing.draw(graph, "title")) for graph in (triples(), odd))
    assert empty.shape == full.shape and (empty != full).any()
