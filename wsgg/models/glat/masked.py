"""GLAT's measure, accuracy on masked nodes, and the baseline that counts triples."""

import collections
from collections.abc import Iterator

import numpy as np

from wsgg.models.glat.node_graphs import (
    FIRST_WORD,
    OBJECT,
    SUBJECT,
    TARGET,
    WORD,
    NodeGraphs,
    NodeWords,
)

MASK_PROBABILITY = 0.3


def hidden_nodes(graphs: NodeGraphs) -> np.ndarray:
    """Which of `graphs.nodes` to mask: the same for every model and every seed."""
    return np.random.default_rng(0).random(len(graphs.nodes)) < MASK_PROBABILITY


def accuracy(nodes: np.ndarray, guesses: np.ndarray, prefix: str = "") -> dict[str, float]:
    """The share of right `guesses` for entities, predicates and both. An unknown word is wrong."""
    right, is_predicate = guesses == nodes[:, TARGET], nodes[:, SUBJECT] >= 0
    kinds = {"entity_": ~is_predicate, "predicate_": is_predicate, "": np.ones(len(nodes), bool)}
    return {
        f"metrics/{prefix}{kind}accuracy": right[rows].sum() / max(rows.sum(), 1)
        for kind, rows in kinds.items()
    }


class Frequencies:
    """Guesses a node from the triples that it is in, backing off to fewer of their words."""

    def __init__(self, graphs: NodeGraphs, words: NodeWords) -> None:
        self._counts: dict[tuple, collections.Counter[int]]
        self._counts = collections.defaultdict(collections.Counter)
        self._first = FIRST_WORD, words.first_predicate  # the most frequent of each type
        for index in range(len(graphs)):
            for _, word, contexts in _contexts(graphs[index]):
                for context in contexts if word >= FIRST_WORD else ():
                    self._counts[context][word] += 1

    def guess(self, graph: np.ndarray) -> np.ndarray:
        """A word for each masked node of a graph [N, 4]: [N]."""
        votes: list[collections.Counter] = [collections.Counter() for _ in graph]
        for node, word, contexts in _contexts(graph):
            if word < FIRST_WORD:
                # Each level matters only where the one before has little to say.
                for weight, context in zip((1, 0.1, 0.1, 0.001), contexts, strict=True):
                    counts = self._counts.get(context, collections.Counter())
                    total = counts.total() + 1
                    votes[node].update({w: weight * n / total for w, n in counts.items()})
        defaults = (self._first[int(subject >= 0)] for subject in graph[:, SUBJECT])
        return np.array(
            [max(v, key=v.__getitem__, default=d) for v, d in zip(votes, defaults, strict=True)]
        )


def _contexts(graph: np.ndarray) -> Iterator[tuple[int, int, list[tuple]]]:
    """For each place in each triple: its node, its word, and the other words, most to least."""
    words = graph[:, WORD].tolist()
    for predicate, ends in enumerate(graph[:, [SUBJECT, OBJECT]].tolist()):
        if ends[0] >= 0:
            nodes = [ends[0], predicate, ends[1]]
            for place, node in enumerate(nodes):
                a, b = (words[other] for at, other in enumerate(nodes) if at != place)
                # None stands for any word, and a masked one matches no count.
                contexts = [(place, a, b), (place, a, None), (place, None, b), (place,)]
                yield node, words[node], contexts
