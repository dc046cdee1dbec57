"""Text graphs and boxed triples, and their form in scene graph JSON Lines."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np


class TextGraph(NamedTuple):
    nodes: Sequence[str] = ()  # "name" or "name:attribute,attribute"
    edges: Sequence[tuple[int, str, int]] = ()  # subject node, predicate, object node


class BoxedTriples(NamedTuple):
    """Annotations, or predictions with the best first."""

    words: Sequence[tuple[str, str, str]]  # subject, predicate, object
    subject_boxes: np.ndarray  # [K, 4]
    object_boxes: np.ndarray  # [K, 4]
    log_prob: np.ndarray | None = None  # [K]
    subject_scores: np.ndarray | None = None  # [K]
    object_scores: np.ndarray | None = None  # [K]


def plain(words: str) -> str:
    """Without a node's separators: "1,000" becomes "1000", and "3:4" becomes "3 4"."""
    return " ".join(re.sub(r"[:,]", " ", re.sub(r"(?<=\d),(?=\d)", "", words)).split())


def join_node(name: str, attributes: Iterable[str] = ()) -> str:
    return f"{plain(name)}:{','.join(filter(None, map(plain, attributes)))}".removesuffix(":")


def split_node(node: str) -> tuple[str, list[str]]:
    name, _, attributes = node.partition(":")
    return name, [word for word in attributes.split(",") if word]


def text_to_json(graph: TextGraph) -> dict[str, list[dict[str, Any]]]:
    return {
        "objects": [
            {"name": name, "attributes": attributes}
            for name, attributes in map(split_node, graph.nodes)
        ],
        "relations": [{"subject": s, "predicate": p, "object": o} for s, p, o in graph.edges],
    }


def to_json(triples: BoxedTriples) -> dict[str, list[dict[str, Any]]]:
    """Objects and relations. An object is a name on a box, scored as in its best triple."""
    objects: list[dict[str, Any]] = []
    numbers: dict[tuple, int] = {}
    boxes = np.stack([triples.subject_boxes, triples.object_boxes]).astype(float).round(7)
    subject_boxes, object_boxes = (map(tuple, side) for side in boxes.tolist())

    def add(key: tuple, scores: np.ndarray | None, row: int) -> None:
        numbers[key] = len(objects)
        objects.append({"name": key[0], "box": list(key[1])})
        if scores is not None:
            objects[-1]["score"] = short(float(scores[row]))

    relations: list[dict[str, Any]] = []
    for row, words in enumerate(triples.words):
        subject, object_ = (words[0], next(subject_boxes)), (words[2], next(object_boxes))
        if subject not in numbers:
            add(subject, triples.subject_scores, row)
        if object_ not in numbers:
            add(object_, triples.object_scores, row)
        relations.append(
            {"subject": numbers[subject], "predicate": words[1], "object": numbers[object_]}
        )
    if triples.log_prob is not None:
        for relation, log_prob in zip(relations, triples.log_prob.tolist(), strict=True):
            relation["score"] = short(math.exp(log_prob))
    return {"objects": objects, "relations": relations}


def short(value: float) -> float:
    """With no more digits than a float32 has."""
    return float(f"{value:.7g}")
