"""Judging graphs by their images' captions, which have no boxes. docs/metrics.md defines it."""

import collections
import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from wsgg.data.scene_graphs import TextGraph, normalize, split_node
from wsgg.metrics.recall import CUTOFFS, Words, text_triples

CHOOSING = "caption_recall@50"  # It chooses the best checkpoint, where there are no boxes.
RETRIEVED = (1, 10)
GALLERY = 1000  # A caption looks for its photo among the first so many.
_FLOOR = 0.01  # the score of what a photo's graph doesn't have
Scored = Iterable[tuple[Words, float]]  # an image's predicted triples, the best first


class CaptionRecall:
    """Collects each image's caption graphs and predictions with `add`."""

    def __init__(self) -> None:
        self.recalls: list[list[float]] = []  # for each image with a triple, at each cutoff
        self._queries: list[tuple[int, set[Words]]] = []
        self._photos = 0
        # For a triple, or for a name alone: the photos that have it, and their scores.
        self._found: dict[Words, dict[int, float]] = collections.defaultdict(dict)

    def add(self, graphs: Sequence[TextGraph], predicted: Scored) -> None:
        """One image. Triples count by their words alone, so repeats are one."""
        if not (told := {words for graph in graphs for words in text_triples(graph)}):
            return
        best: dict[Words, float] = {}
        for words, score in predicted:
            best.setdefault(words, score)
        ranked = list(best)
        self.recalls.append([len(told.intersection(ranked[:k])) / len(told) for k in CUTOFFS])
        if (photo := self._photos) == GALLERY:
            return
        self._photos += 1
        for words, score in best.items():
            for term in words, words[:1], words[2:]:
                self._found[term][photo] = max(score, self._found[term].get(photo, 0))
        for graph in filter(lambda graph: graph.edges, graphs):
            names = {(normalize(split_node(node)[0]),) for node in graph.nodes}
            self._queries.append((photo, {*text_triples(graph), *names}))

    def result(self) -> dict[str, float]:
        """Every figure by its name; none if no image had a triple."""
        if not self.recalls:
            return {}
        means = np.mean(self.recalls, axis=0).tolist()
        metrics = {f"caption_recall@{k}": mean for k, mean in zip(CUTOFFS, means, strict=True)}
        ahead, tied = np.array([self._standing(*query) for query in self._queries]).T
        for k in RETRIEVED:  # Among equals, its photo may come anywhere.
            metrics[f"caption_retrieval@{k}"] = float(((k - ahead) / tied).clip(0, 1).mean())
        return metrics | {"caption_n_example": float(len(self.recalls))}

    def _standing(self, own: int, terms: set[Words]) -> tuple[int, int]:
        """How many photos fit a caption better than its own, and how many just as well."""
        fits = np.zeros(self._photos)
        for term in sorted(terms & self._found.keys()):
            scores = self._found[term]
            fits[list(scores)] += np.log1p(np.fromiter(scores.values(), float) / _FLOOR)
        return int((fits > fits[own]).sum()), int((fits == fits[own]).sum())


def standard_error(recalls: Sequence[Sequence[float]], others: Sequence[Sequence[float]]) -> float:
    """Of the difference in CHOOSING between two systems, from `recalls` on the same images."""
    differences = np.subtract(recalls, others)[:, CUTOFFS.index(50)]
    return float(differences.std(ddof=1)) / math.sqrt(len(recalls)) if len(recalls) > 1 else 1.0


def commonest(training: Iterable[Sequence[TextGraph]]) -> list[Words]:
    """The frequency baseline's answer for every photo: the triples of most training images."""
    counts = collections.Counter(
        words for graphs in training for words in {w for g in graphs for w in text_triples(g)}
    )
    return sorted(counts, key=lambda words: (-counts[words], words))[: CUTOFFS[-1]]


def table(systems: Mapping[str, Mapping[str, float]]) -> str:
    """The `result` of several systems, a row each."""
    count = int(next(iter(systems.values()))["caption_n_example"])
    widths = {f"caption_recall@{k}": 7 for k in CUTOFFS}
    widths |= {f"caption_retrieval@{k}": width for k, width in zip(RETRIEVED, (23, 7), strict=True)}
    lines = [
        f"In percent, by the words of {count} images' captions; no boxes are compared",
        f"{'':22}{'triples recalled':>21}{f'finds its photo among {min(count, GALLERY)}':>30}",
        f"{'':22}" + "".join(f"{name[name.index('@') :]:>{n}}" for name, n in widths.items()),
    ]
    for system, metrics in systems.items():
        cells = (f"{100 * metrics[name]:{n}.2f}" for name, n in widths.items())
        lines.append(f"{system:22}" + "".join(cells))
    return "\n".join(lines)
