"""What of a graph is worth a picture."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wsgg.data import readable
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.parsing import lexicon

_MOST_RELATIONS = 10
# By default a picture leaves out what is less likely right, but less so for the first few.
_LIKELY, _LEADING = 0.7, 3
_PARTS = lexicon.BODY_PARTS | {"feet", "teeth", "leave", "branche"}  # each without a last s


class Shown(NamedTuple):
    """What a picture shows: names with boxes [4], and relations between their positions."""

    things: list[tuple[str, np.ndarray]]
    relations: list[tuple[int, str, int]]
    scores: Sequence[float] = ()  # of the relations, if they have any


def worth_drawing(triples: BoxedTriples) -> BoxedTriples:
    """The first ten of annotated triples, or of the readable graph of predicted ones."""
    if triples.log_prob is None:
        return triples.rows(list(range(len(triples.words)))[:_MOST_RELATIONS])
    if not triples.readable:
        return readable.graph(triples, _MOST_RELATIONS)
    # A model with a list for people has scores that mean something, and more to tell than noses.
    told = triples.readable
    ends = ({name.rpartition(" ")[2].removesuffix("s") for name in own[::2]} for own in told.words)
    rows = [row for row, own in enumerate(ends) if own.isdisjoint(_PARTS)]
    told = told.rows(rows) if rows else told
    scores = np.exp(np.asarray(told.log_prob))
    is_shown = scores >= min(_LIKELY, 0.9 * scores.max(initial=0))
    is_shown[:_LEADING] |= scores[:_LEADING] >= 0.5
    return readable.graph(
        told.rows(np.flatnonzero(is_shown).tolist()), _MOST_RELATIONS, most_alike=2
    )


def select(triples: BoxedTriples) -> Shown:
    """What is `worth_drawing`, with each object once and each pair's first predicate."""
    triples = worth_drawing(triples)
    things: dict[tuple, tuple[str, np.ndarray]] = {}
    rows: dict[tuple[int, int], int] = {}
    for row, ends in enumerate(triples.ends()):
        for side, boxes in enumerate([triples.subject_boxes, triples.object_boxes]):
            attribute = "" if triples.attributes is None else triples.attributes[row, side]
            things.setdefault(ends[side], (f"{attribute} {ends[side][0]}".strip(), boxes[row]))
        subject, target = map(list(things).index, ends)
        if subject != target:
            rows.setdefault((subject, target), row)
    relations = [(s, triples.words[row][1], o) for (s, o), row in rows.items()]
    log_probs = () if triples.log_prob is None else triples.log_prob[list(rows.values())]
    return Shown(list(things.values()), relations, np.exp(log_probs).tolist())
