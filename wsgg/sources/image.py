"""The record that every source yields."""

import pathlib
from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from wsgg.boxes import pairwise_iou
from wsgg.data.scene_graphs import BoxedTriples, TextGraph, plain


class Image(NamedTuple):
    """Its supervision is its captions. Without any, it is its `graphs`."""

    id: int | str
    where: str  # the file and the line, for messages
    split: str = ""
    file: str = ""
    captions: Sequence[str] = ()
    graphs: Sequence[TextGraph] = ()
    annotations: BoxedTriples | None = None  # for recall
    boxes: Sequence[np.ndarray] = ()  # each [N, 4]: annotated ones, related or not
    is_part: bool = False  # one of several with this id, as a table's row is
    features: pathlib.Path | None = None  # its folder of features, if it has one of its own


class Dropped(NamedTuple):
    where: str
    reason: str


class Source(NamedTuple):
    images: Iterable[Image | Dropped]
    classes: Sequence[str] = ()  # the words that the data set is scored on
    # A public data set can't be corrected, so its images without features are dropped.
    is_public: bool = False


def annotated(
    words: Sequence[tuple[str, str, str]], subjects: np.ndarray, objects: np.ndarray
) -> dict:
    """An image's `annotations`, and their text graph as the paper makes it.

    Two mentions are one node if they have the same name and their IoU is over 0.5.
    """
    words = [(plain(s.lower()), plain(p.lower()), plain(o.lower())) for s, p, o in words]
    boxes = np.stack([subjects, objects], axis=1).reshape(-1, 4).astype(float)
    names = [name for s, _, o in words for name in (s, o)]
    overlaps = (pairwise_iou(boxes, boxes) > 0.5).tolist()
    firsts: list[int] = []  # each node's first mention
    nodes = []
    for mention, name in enumerate(names):
        same = (n for n, at in enumerate(firsts) if names[at] == name and overlaps[at][mention])
        nodes.append(next(same, len(firsts)))
        if nodes[-1] == len(firsts):
            firsts.append(mention)
    edges = [
        (nodes[2 * n], predicate, nodes[2 * n + 1]) for n, (_, predicate, _) in enumerate(words)
    ]
    return {
        "graphs": [TextGraph([names[first] for first in firsts], edges)],
        "annotations": BoxedTriples(words, subjects.astype(np.float32), objects.astype(np.float32)),
    }
