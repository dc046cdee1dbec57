"""The pairs of named boxes that the starter learns from."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from tools.starter.sources import BoxedGraph, Words
from wsgg.data import prepositions
from wsgg.data.vocabulary import Vocabulary

# Annotators give one direction of a relation. The other is true too, and counts for so much.
_REVERSED = {
    "behind": ("in front of", 0.3), "in front of": ("behind", 0.3), "next to": ("next to", 0.3),
    "beside": ("beside", 0.3), "near": ("near", 0.3), "by": ("by", 0.3), "under": ("above", 0.3),
    "above": ("under", 0.3), "below": ("above", 0.3), "over": ("under", 0.3),
    "on top of": ("under", 0.3), "on": ("under", 0.05), "has": ("on", 0.05),
    "wearing": ("on", 0.05),
}  # fmt: skip
_PLACINGS = "on", "in", "near", "walking on"
_ACTIONS = "holding", "riding", "with", "near", "eating", "watching", "carrying"
_UNRELATED, _LENDERS, _CHOOSINESS = 4, 4000, 12.0


class Pairs(NamedTuple):
    """E examples. Each of the three targets counts by its own weight, which may be 0."""

    names: np.ndarray  # [E, 2]
    boxes: np.ndarray  # [E, 2, 4]
    predicates: np.ndarray  # [E]: 0 for a rare one, or for none
    related: np.ndarray  # [E, 2]: a target and its weight
    telling: np.ndarray  # [E, 2]: whether it is of a whole photo's caption, and that one's weight
    weights: np.ndarray  # [E]: of the predicate


def joined(parts: Sequence[Pairs]) -> Pairs:
    """Several sets of examples as one."""
    return Pairs(*map(np.concatenate, zip(*parts, strict=True)))


def of_graph(
    graph: BoxedGraph, names: Vocabulary, predicates: Vocabulary, rng: np.random.Generator
) -> Pairs:
    """Its edges, their reverses, and a sample of the pairs that have none."""
    stated = {(s, o) for s, _, o in graph.edges}
    # Both ends, the predicate, related and its weight, the weights of telling and the predicate.
    rows: list[tuple] = []
    for s, word, o in graph.edges:
        rows.append((s, o, predicates.id(word), 1.0, 1.0, 1.0, 1.0))
        if word in _REVERSED and (o, s) not in stated:
            reverse, weight = _REVERSED[word]
            rows.append((o, s, predicates.id(reverse), 1, weight, 0, weight))
    others = [p for p in itertools.permutations(range(len(graph.names)), 2) if p not in stated]
    drawn = rng.permutation(len(others))[: _UNRELATED * len(graph.edges)]
    rows += [(*others[n], 0, 0, len(others) / len(drawn), 0, 0) for n in drawn]
    table = np.array(rows, np.float32).reshape(-1, 7)
    ends, ids = table[:, :2].astype(int), np.array(list(map(names.id, graph.names)))
    telling = np.stack([np.zeros_like(table[:, 5]), table[:, 5]], 1)
    return Pairs(
        ids[ends], graph.boxes[ends], table[:, 2].astype(int), table[:, 3:5], telling, table[:, 6]
    )


def of_text(
    triples: Sequence[Words],
    is_telling: bool,
    boxed: Pairs,
    names: Vocabulary,
    predicates: Vocabulary,
    rng: np.random.Generator,
) -> Pairs:
    """Text has no boxes, so each triple borrows those of a `boxed` one that is much like it.

    "surfer riding wave" may take those of a "man riding surfboard", and "lying on" those of "on".
    """
    ids = np.array([(names.id(s), predicates.id(word), names.id(o)) for s, word, o in triples])
    ids = ids[ids.all(axis=1)]
    centred = names.vectors - names.vectors[1:].mean(axis=0)
    centred /= np.linalg.norm(centred, axis=1, keepdims=True)
    alike, stated = centred @ centred.T, np.where(boxed.telling[:, 1] > 0, boxed.predicates, 0)
    drawn = [predicates.words[n] for n in np.unique(stated) if n]
    lenders = np.zeros(len(ids), int)
    for predicate in np.unique(ids[:, 1]):
        kinds = list(map(predicates.id, _laid_out_like(predicates.words[predicate], drawn)))
        fitting = rng.permutation(np.flatnonzero(np.isin(stated, kinds)))[:_LENDERS]
        own, (subjects, objects) = ids[:, 1] == predicate, boxed.names[fitting].T
        logits = _CHOOSINESS * (alike[ids[own, 0]][:, subjects] + alike[ids[own, 2]][:, objects])
        lenders[own] = fitting[(logits + rng.gumbel(size=logits.shape)).argmax(axis=1)]
    ones = np.ones(len(ids), np.float32)
    related, telling = np.stack([ones, 0 * ones], 1), np.stack([is_telling * ones, ones], 1)
    return Pairs(ids[:, ::2], boxed.boxes[lenders], ids[:, 1], related, telling, ones)


def _laid_out_like(word: str, boxed: Sequence[str]) -> Sequence[str]:
    """Those of the `boxed` predicates whose boxes lie as this one's might."""
    usual = _PLACINGS if word.split()[-1] in prepositions.ALL else _ACTIONS
    tests = word.__eq__, lambda other: word.endswith(f" {other}"), usual.__contains__
    return next(filter(None, (list(filter(test, boxed)) for test in tests)), boxed)
