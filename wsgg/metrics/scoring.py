"""Scores any system's scene graph JSON Lines against annotations."""

import collections
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from wsgg.data import names
from wsgg.data.graph_lines import Graph, whole
from wsgg.data.names import Key
from wsgg.data.scene_graphs import NO_TRIPLES, BoxedTriples, normalize
from wsgg.metrics.grounding_accuracy import GroundingAccuracy
from wsgg.metrics.recall import CUTOFFS, Recall, Words, text_triples, under_constraint
from wsgg.sources.image import Image
from wsgg.utils import boxes
from wsgg.utils.errors import UserError


class Protocol(NamedTuple):
    """Where a benchmark departs from the original's measure. docs/metrics.md has the details."""

    in_pixels: bool = False  # whether IoU is in pixels, with one added to each side
    predicates: int = 0  # how many Scene-Graph-Benchmark has; if any, its other rules apply too


class Scores(NamedTuple):
    """What `score` found."""

    recall: Recall
    grounding: dict[str, float]
    counts: collections.Counter[str]  # of images: "missing", "extra", "empty" and "cut short"


def match(lines: Iterable[tuple[Any, str]], truths: Mapping[Key, Image]) -> dict[Key, Key]:
    """Finds the annotated image of each prediction that has one, from lines not yet checked."""
    places: dict[Key, str] = {}
    looks: dict[str, int] = {}
    for fields, where in lines:
        if isinstance(fields, dict):
            key = Key(str(whole(fields.get("id"))), str(fields.get("file") or ""))
            places.setdefault(key, where)
            looks[key.name] = hash(_look(fields))
    images = {key: truth.where for key, truth in truths.items()}
    return names.pair(images, places, lambda first, second: looks[first] == looks[second])


def score(
    predictions: Iterable[Graph],
    truths: Mapping[Key, Image],
    matches: Mapping[Key, Key],
    protocol: Protocol,
) -> Scores:
    """Scores each prediction against its match. An image without a prediction counts as zero.

    Relations are ranked as they are listed or, if all of an image's have a score, by that.
    """
    scores = Scores(Recall(protocol.predicates), {}, collections.Counter())
    grounding, has_groundings, done = GroundingAccuracy(), False, dict[Key, str]()

    def add(truth: Image, triples: BoxedTriples, found: np.ndarray, node_boxes: list) -> None:
        true = truth.annotations or NO_TRIPLES
        if protocol.in_pixels:
            true = _in_pixels(true, truth, inside=bool(protocol.predicates))
            triples, found = _in_pixels(triples, truth), _pixels(found, truth)
        constrained = under_constraint(triples)
        scores.recall.add(true, triples, found, constrained)
        if true.words and _is_cut_short(triples, constrained):
            scores.counts["cut short"] += 1
        true_nodes = [[box] if box else [] for box in _node_boxes(truth.text_graphs, truth.where)]
        if node_boxes and len(node_boxes) != len(true_nodes):
            raise UserError(f"{done[truth.key]}: its node_boxes aren't as many as the annotated")
        grounding.add(true_nodes, node_boxes or [None] * len(true_nodes))

    for graph in predictions:
        if not (key := matches.get(graph.key)):
            scores.counts["extra"] += 1
            continue
        if key in done:
            raise UserError(f"{graph.where}: repeats the id or the file of {done[key]}")
        done[key] = graph.where
        if protocol.predicates and not graph.relations:
            scores.counts["empty"] += 1  # Scene-Graph-Benchmark passes over such an image.
            continue
        node_boxes = _node_boxes(graph.fields.get("text_graphs"), graph.where)
        has_groundings |= bool(node_boxes)
        add(truths[key], _ranked(graph), graph.boxed_objects().boxes, node_boxes)
    if not done:
        example = next(iter(truths))
        raise UserError(
            f"no prediction has an annotated image's id or file, such as {example.name}"
        )
    for key, truth in truths.items():
        if key not in done:
            scores.counts["missing"] += 1
            add(truth, NO_TRIPLES, np.zeros((0, 4)), [])
    return scores._replace(grounding=grounding.result() if has_groundings else {})


def seen_triples(training: Iterable[Image], recall: Recall) -> set[Words] | None:
    """The annotated triples that training had too, for zero-shot recall. None if it had none."""
    seen, has_any = set[Words](), False
    for words in (w for image in training for graph in image.graphs for w in text_triples(graph)):
        has_any = True
        if words in recall.triples:
            seen.add(words)
    return seen if has_any else None


def _look(fields: dict[str, Any]) -> str:
    """A prediction's size and best boxes as text, which two copies of a photo share."""
    try:
        best = [(each["name"], np.round(each["box"], 2)) for each in fields["objects"][:4]]
    except LookupError, TypeError:
        return repr(fields)
    return repr([fields.get("width"), fields.get("height"), [(n, b.tolist()) for n, b in best]])


def _ranked(graph: Graph) -> BoxedTriples:
    if all(each.get("score") is not None for each in graph.relations):
        graph.relations.sort(key=lambda each: -each["score"])
    triples = graph.boxed_triples()
    if len(triples.words) < len(graph.relations):
        raise UserError(f"{graph.where}: a predicted relation's objects need boxes")
    words = [(normalize(s), normalize(p), normalize(o)) for s, p, o in triples.words]
    return triples._replace(words=words)


def _is_cut_short(triples: BoxedTriples, constrained: BoxedTriples) -> bool:
    """Whether a full list has too few pairs for the last cutoff, though its objects have more."""
    pairs = len(constrained.words)
    if not pairs < CUTOFFS[-1] <= len(triples.words):
        return False
    rows = zip(constrained.ends(), constrained.subject_boxes, constrained.object_boxes, strict=True)
    places = {
        end: box.tobytes() for ends, *both in rows for end, box in zip(ends, both, strict=True)
    }
    sharing = collections.Counter(places.values()).values()
    return pairs < len(places) ** 2 - sum(count**2 for count in sharing)


def _in_pixels(triples: BoxedTriples, truth: Image, inside: bool = False) -> BoxedTriples:
    subjects, objects = (_pixels(each, truth, inside) for each in triples[1:3])
    return triples._replace(subject_boxes=subjects, object_boxes=objects)


def _pixels(fractions: np.ndarray, truth: Image, inside: bool = False) -> np.ndarray:
    """Boxes [N, 4] in pixels, with one added to each side. `inside` cuts them to the photo."""
    if not truth.size:
        raise UserError(f"{truth.where}: --pixel_iou needs its width and height")
    size = np.array(truth.size[::-1] * 2, float)
    pixels = (fractions * size).round(3)  # Whole pixels stay whole, so an IoU of just 0.5 counts.
    return (pixels.clip(0, size - 1) if inside else pixels) + np.array([0, 0, 1, 1])


def _node_boxes(text_graphs: Any, where: str) -> list[Any]:
    """The box or None of every node of an image's text graphs, in one list."""
    try:
        found = [box for text in text_graphs or () for box in text.get("node_boxes") or ()]
        given = np.array([box for box in found if box], float)
        boxes.check(given.reshape(len(given), 4), where)
    except (AttributeError, TypeError, ValueError) as error:
        raise UserError(f"{where}: node_boxes must be boxes or nulls") from error
    return found
