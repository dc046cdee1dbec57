"""Text graphs and boxed triples, and their form in scene graph JSON Lines."""

import functools
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np


class TextGraph(NamedTuple):
    """Entities and their relations as words, with no boxes: what a caption is parsed into."""

    nodes: Sequence[str] = ()  # "name" or "name:attribute,attribute"
    edges: Sequence[tuple[int, str, int]] = ()  # subject node, predicate, object node


class BoxedTriples(NamedTuple):
    """An image's K triples with their boxes: annotations, or predictions with the best first."""

    words: Sequence[tuple[str, str, str]]  # subject, predicate, object
    subject_boxes: np.ndarray  # [K, 4]
    object_boxes: np.ndarray  # [K, 4]
    log_prob: np.ndarray | None = None  # [K]
    subject_scores: np.ndarray | None = None  # [K]
    object_scores: np.ndarray | None = None  # [K]
    predicate_scores: np.ndarray | None = None  # [K]
    pairs: np.ndarray | None = None  # [K, 2]: which proposal or listed object each end is
    attributes: np.ndarray | None = None  # [K, 2]: a word for each end, or ""
    readable: BoxedTriples | None = None  # the model's own choice of what to tell a person

    def rows(self, rows: list[int]) -> BoxedTriples:
        """Only these triples, in this order."""
        arrays = (None if each is None else np.asarray(each)[rows] for each in self[1:-1])
        return BoxedTriples._make([[self.words[row] for row in rows], *arrays, None])

    def ends(self) -> Iterator[tuple[tuple, tuple]]:
        """For each triple, keys for its subject and its object, which are equal for one object.

        A box with two names is two objects, and so are two listed objects that share a box.
        """
        boxes = zip(self.subject_boxes, self.object_boxes, strict=True)
        places = ((a.tobytes(), b.tobytes()) for a, b in boxes)
        listed = places if self.pairs is None else self.pairs.tolist()
        return (((s, a), (o, b)) for (s, _, o), (a, b) in zip(self.words, listed, strict=True))


NO_TRIPLES = BoxedTriples([], np.zeros((0, 4)), np.zeros((0, 4)))


class BoxedObjects(NamedTuple):
    """All of an image's annotated objects, in a relation or not."""

    names: Sequence[str]
    boxes: np.ndarray  # [M, 4]


@functools.lru_cache(maxsize=2**16)
def normalize(word: str) -> str:
    """The form in which words are compared: in vocabularies, text graphs and annotations."""
    return " ".join(word.lower().split())


@functools.lru_cache(maxsize=2**16)
def plain(words: str) -> str:
    """Removes the marks that a node is split at: "1,000" becomes "1000", and "3:4" "3 4"."""
    return " ".join(re.sub(r"[:,]", " ", re.sub(r"(?<=\d),(?=\d)", "", words)).split())


def join_node(name: str, attributes: Iterable[str] = ()) -> str:
    """A text graph's node, such as "horse:brown,old", from a name and its attributes."""
    return f"{plain(name)}:{','.join(filter(None, map(plain, attributes)))}".removesuffix(":")


def split_node(node: str) -> tuple[str, list[str]]:
    """A node's name and attributes: the reverse of `join_node`."""
    name, _, attributes = node.partition(":")
    return name, [word for word in attributes.split(",") if word]


def text_to_json(graph: TextGraph) -> dict[str, list[dict[str, Any]]]:
    """A text graph's objects and relations, as scene graph JSON Lines has them."""
    return {
        "objects": [
            {"name": name, "attributes": attributes}
            for name, attributes in map(split_node, graph.nodes)
        ],
        "relations": [{"subject": s, "predicate": p, "object": o} for s, p, o in graph.edges],
    }


def to_json(triples: BoxedTriples) -> dict[str, list[dict[str, Any]]]:
    """The triples' objects and relations, as scene graph JSON Lines has them.

    An object is a name on a box, and has the score that it has in its best triple.
    """
    objects: list[dict[str, Any]] = []
    numbers: dict[tuple, int] = {}

    def number(end: tuple, row: int, side: int) -> int:
        if end not in numbers:
            numbers[end] = len(objects)
            box = (triples.subject_boxes, triples.object_boxes)[side][row]
            objects.append({"name": end[0], "box": [round(v, 7) for v in box.tolist()]})
            if (scores := (triples.subject_scores, triples.object_scores)[side]) is not None:
                objects[-1]["score"] = short(float(scores[row]))
            if triples.attributes is not None and triples.attributes[row, side]:
                objects[-1]["attributes"] = [str(triples.attributes[row, side])]
        return numbers[end]

    relations: list[dict[str, Any]] = [
        {
            "subject": number(subject, row, 0),
            "predicate": triples.words[row][1],
            "object": number(object_, row, 1),
        }
        for row, (subject, object_) in enumerate(triples.ends())
    ]
    if triples.log_prob is not None:
        for relation, log_prob in zip(relations, triples.log_prob.tolist(), strict=True):
            relation["score"] = short(math.exp(log_prob))
    if triples.predicate_scores is not None:
        for relation, score in zip(relations, triples.predicate_scores.tolist(), strict=True):
            relation["predicate_score"] = short(min(score, 1))
    return {"objects": objects, "relations": relations}


def short(value: float) -> float:
    """Rounds to the seven digits that a float32 has, to keep files short."""
    return float(f"{value:.7g}")
