"""The record that every source yields."""

import pathlib
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wsgg.data.names import Key, fits
from wsgg.data.scene_graphs import BoxedObjects, BoxedTriples, TextGraph, plain
from wsgg.utils.boxes import pairwise_iou
from wsgg.utils.errors import UserError


class Image(NamedTuple):
    """What an annotation file says about one image, or in one row about it.

    A model trains on its captions or, without any, on its `graphs`.
    """

    id: int | str
    where: str  # the file and the line, for messages
    split: str = ""
    file: str = ""
    captions: Sequence[str] = ()
    graphs: Sequence[TextGraph] = ()
    annotations: BoxedTriples | None = None  # for recall
    objects: BoxedObjects | None = None  # for SGCls and PredCls
    is_part: bool = False  # one of several with this id, as a table's row is
    features: pathlib.Path | None = None  # its folder of features, if it has one of its own
    size: tuple[int, int] | None = None  # width and height
    text_graphs: Any = None  # JSON Lines' boxes for grounding accuracy, as they were given
    boxed: BoxedGraph | None = None  # a graph to learn from, boxes included

    @property
    def is_parsed(self) -> bool:
        """Whether its text graphs are a parser's, and not the user's own."""
        return bool(self.captions or self.is_part)

    @property
    def key(self) -> Key:
        """Its id and its file, for finding its photo."""
        return Key(str(self.id), self.file)


class BoxedGraph(NamedTuple):
    """A text graph with a box [M, 4] for each node. Zeros stand for none."""

    graph: TextGraph
    boxes: np.ndarray


class Dropped(NamedTuple):
    """An entry that can't be used, and why. It is reported, and the rest goes on."""

    where: str
    reason: str


class AnnotatedImages(NamedTuple):
    """The images of one file or data set, and what holds for all of them."""

    images: Iterable[Image | Dropped]
    entities: Sequence[str] = ()  # the words that the data set is scored on
    predicates: Sequence[str] = ()
    # A public data set can't be corrected, so its images without features are dropped.
    is_public: bool = False
    is_benchmark: bool = False  # whether `score` follows Scene-Graph-Benchmark's rules on it


def joined(parts: Sequence[Image]) -> Image:
    """One image from all the rows about it. Rows that disagree on its split or file are refused.

    In the result, `is_part` says whether its graphs were parsed from captions.
    """
    first = max(parts, key=lambda part: (not part.is_part, part.key.has_own_id))
    with_split = next((part for part in parts if part.split), first)
    with_file = max(parts, key=lambda part: len(part.file))
    for part in parts:
        for fact, other, agree in ("split", with_split, str.__eq__), ("file", with_file, fits):
            if (own := getattr(part, fact)) and not agree(own, getattr(other, fact)):
                raise UserError(
                    f"{part.where}: gives the image {first.id!r} the {fact} {own!r}, "
                    f"but {other.where} gives it {getattr(other, fact)!r}"
                )
    parsed = [graph for part in parts if part.is_part for graph in part.graphs]
    whole = next((part for part in parts if part.annotations or part.objects), first)
    return whole._replace(
        id=first.id,
        where=first.where,
        split=with_split.split,
        file=with_file.file,
        captions=[caption for part in parts for caption in part.captions if caption.strip()],
        graphs=parsed or [graph for part in parts for graph in part.graphs],
        is_part=bool(parsed),
        boxed=next((part.boxed for part in parts if part.boxed), None),
    )


def check_same(first: Image, second: Image, found: object, may_be_one: bool = True) -> None:
    """Refuses two different images whose names both lead to `found`, a photo or a feature file."""
    with_ids = (image for image in (first, second) if image.file or isinstance(image.id, int))
    ids = {image.key.id for image in with_ids if image.key.has_own_id}
    if len(ids) > 1 or not (may_be_one and fits(first.key.name, second.key.name)):
        raise UserError(f"{second.where}: {found} is another image's too, that of {first.where}")


def annotated(
    words: Sequence[tuple[str, str, str]], subjects: np.ndarray, objects: np.ndarray
) -> dict:
    """The fields `annotations` and `graphs` of an `Image`, from K triples and their boxes [K, 4].

    As in the paper, two mentions are one node if they have one name and their IoU is over 0.5.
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
