"""Recall in all its protocols, accumulated one image at a time. docs/metrics.md defines them."""

import array
import itertools
from collections.abc import Container, Iterator
from typing import NamedTuple

import numpy as np

from wsgg.data.scene_graphs import BoxedTriples, TextGraph, normalize, split_node
from wsgg.utils.boxes import pairwise_iou

CUTOFFS = (20, 50, 100)
IOU_THRESHOLD = 0.5
Words = tuple[str, ...]  # a triple's subject, predicate and object


def text_triples(graph: TextGraph) -> Iterator[Words]:
    """The subject, predicate and object of each edge, normalized and without attributes."""
    names = [normalize(split_node(node)[0]) for node in graph.nodes]
    return ((names[s], normalize(predicate), names[o]) for s, predicate, o in graph.edges)


def recall_ranks(annotations: BoxedTriples, predictions: BoxedTriples) -> np.ndarray:
    """[A]: the rank, from 0, of the first prediction that recalls each annotation, or infinity.

    A prediction recalls every annotation with its three words and enough overlap on both boxes.
    Predicted words must be normalized, as a vocabulary's are.
    """
    ranks = np.full(len(annotations.words), np.inf)
    wanted: dict[Words, list[int]] = {}
    for row, words in enumerate(annotations.words):
        wanted.setdefault(tuple(map(normalize, words)), []).append(row)
    pairs = [
        (row, rank) for rank, words in enumerate(predictions.words) for row in wanted.get(words, ())
    ]
    if pairs:
        rows, found = np.array(pairs).T
        true = np.stack([annotations.subject_boxes[rows], annotations.object_boxes[rows]])
        predicted = np.stack([predictions.subject_boxes[found], predictions.object_boxes[found]])
        iou = pairwise_iou(true[:, :, None], predicted[:, :, None])[:, :, 0, 0]
        hit = (iou >= IOU_THRESHOLD).all(axis=0)
        np.minimum.at(ranks, rows[hit], found[hit])
    return ranks


def under_constraint(predictions: BoxedTriples) -> BoxedTriples:
    """The graph constraint: only the first triple of each ordered pair of objects."""
    firsts: dict[tuple, int] = {}
    for row, ends in enumerate(predictions.ends()):
        firsts.setdefault(ends, row)
    return predictions.rows(list(firsts.values()))


class PredicateRecall(NamedTuple):
    """The recall of the annotations that have one predicate."""

    predicate: str
    annotations: int
    recalls: dict[str, float]  # per image, by protocol and K


class Recall:
    """Collects each image's hits with `add`, and then gives recall in any protocol."""

    def __init__(self, predicates: int = 0) -> None:
        """Mean recall is over at least so many `predicates`. One with no annotation counts as 0."""
        self._predicates = predicates
        self.images = self.annotated_images = 0
        self.triples: dict[Words, int] = {}  # the distinct annotated ones, numbered
        # For each annotation: its image, its triple, its two ranks, and whether it is reachable.
        self._rows = array.array("d")
        self._has_boxes = False

    def add(
        self,
        annotations: BoxedTriples,
        predictions: BoxedTriples,
        boxes: np.ndarray | None = None,
        constrained: BoxedTriples | None = None,
    ) -> None:
        """Scores one image's predictions, the best first, against its annotations.

        `boxes` [N, 4] are all that the system could choose from, for the recall ceiling.
        `constrained` is its own list under the graph constraint, if it made one.
        """
        self.images += 1
        if not (count := len(annotations.words)):
            return
        rows = np.zeros((count, 5))
        rows[:, 0] = self.annotated_images
        keys = (tuple(map(normalize, words)) for words in annotations.words)
        rows[:, 1] = [self.triples.setdefault(key, len(self.triples)) for key in keys]
        rows[:, 2] = recall_ranks(annotations, predictions)
        if constrained is predictions:
            rows[:, 3] = rows[:, 2]
        else:
            rows[:, 3] = recall_ranks(annotations, constrained or under_constraint(predictions))
        if boxes is not None:
            ends = np.stack([annotations.subject_boxes, annotations.object_boxes])
            rows[:, 4] = (pairwise_iou(ends, boxes) >= IOU_THRESHOLD).any(axis=-1).all(axis=0)
            self._has_boxes = True
        self._rows.frombytes(rows.tobytes())
        self.annotated_images += 1

    def result(self) -> dict[str, float]:
        """Only the figures that the original reports: pooled and per-image R@50 and R@100."""
        kinds = itertools.product(("", "per_image_"), (50, 100))
        names = ["scene_graph_n_example", *(f"scene_graph_{kind}recall@{k}" for kind, k in kinds)]
        metrics = self.all_protocols()
        return {name: metrics[name] for name in names}

    def all_protocols(self, seen: Container[Words] | None = None) -> dict[str, float]:
        """Every figure by its name. Zero-shot recall needs the triples `seen` in training."""
        images, triples, predicates, _ = self._columns()
        subsets = {"": np.ones(len(images), bool)}
        metrics = {"n_example": float(self.images)}
        if seen is not None:
            unseen = np.array([words not in seen for words in self.triples], bool)[triples]
            metrics["n_zero_shot"] = float(unseen.sum())
            subsets |= {"zero_shot_": unseen} if unseen.any() else {}
        for prefix, k, hits in self._hits():
            for kind, rows in subsets.items():
                metrics[f"{prefix}{kind}recall@{k}"] = _mean(hits[rows])
                per_image = _means(hits[rows], images[rows])[0]
                metrics[f"{prefix}per_image_{kind}recall@{k}"] = _mean(per_image)
            metrics[f"{prefix}mean_recall@{k}"] = _mean(
                _means(hits, predicates)[0], self._predicates
            )
            per_predicate = _per_predicate(hits, images, predicates)
            metrics[f"{prefix}per_image_mean_recall@{k}"] = _mean(per_predicate, self._predicates)
        if self._has_boxes:
            reachable = self._table()[:, 4]
            metrics["recall_ceiling"] = _mean(reachable)
            metrics["per_image_recall_ceiling"] = _mean(_means(reachable, images)[0])
        return {f"scene_graph_{name}": value for name, value in metrics.items()}

    def per_predicate(self) -> list[PredicateRecall]:
        """Each annotated predicate's recall, the most frequent first."""
        images, _, predicates, names = self._columns()
        columns = {
            f"{prefix}per_image_recall@{k}": _per_predicate(hits, images, predicates)
            for prefix, k, hits in self._hits()
        }
        rows = [
            PredicateRecall(name, int(count), {key: column[n] for key, column in columns.items()})
            for n, (name, count) in enumerate(zip(names, np.bincount(predicates), strict=True))
        ]
        return sorted(rows, key=lambda row: -row.annotations)

    def _table(self) -> np.ndarray:
        return np.array(self._rows).reshape(-1, 5)

    def _hits(self) -> list[tuple[str, int, np.ndarray]]:
        ranks = dict(zip(("", "constrained_"), self._table()[:, 2:4].T, strict=True))
        return [(prefix, k, ranks[prefix] < k) for prefix in ranks for k in CUTOFFS]

    def _columns(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, list[str]]:
        """Each annotation's image, triple and predicate, and the predicates' names."""
        images, triples = self._table()[:, :2].astype(int).T
        names = {name: n for n, name in enumerate(sorted({words[1] for words in self.triples}))}
        predicates = np.array([names[words[1]] for words in self.triples], int)
        return images, triples, predicates[triples], list(names)


def _mean(values: np.ndarray, least: int = 0) -> float:
    """The mean, with zeros added if there are fewer than `least` values."""
    return float(values.sum() / max(len(values), least, 1))


def _means(values: np.ndarray, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean of each group that has members, and the position of its first."""
    _, firsts, members = np.unique(groups, return_index=True, return_inverse=True)
    return np.bincount(members, values) / np.bincount(members), firsts


def _per_predicate(hits: np.ndarray, images: np.ndarray, predicates: np.ndarray) -> np.ndarray:
    """Each predicate's recall in each image that has it, averaged over those images."""
    shares, firsts = _means(hits, images * (predicates.max(initial=0) + 1) + predicates)
    return _means(shares, predicates[firsts])[0]
