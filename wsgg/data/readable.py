"""From a ranked list of guesses to a graph that a person can read."""

import collections
import numbers
import re

import numpy as np

from wsgg.data.scene_graphs import BoxedTriples
from wsgg.utils.boxes import pairwise_iou
from wsgg.utils.errors import UserError

_SAME_BOX, _SAME_THING = 0.9, 0.5  # IoU, of two boxes with different names and with one
_PIECE = 0.8  # the share of a box that lies in another of the same name
_DOUBTFUL = 0.25  # In a model's list for people, what scores less has to be asked for.
# Two people don't wear one hat.
_ONE_OWNER = re.compile(r"has|have|(wear|hold|carr|catch|throw|swing|kick|drink|read|us)(\w{0,4})")


def check(top: int | None, min_score: float | None) -> None:
    """Refuses limits that no graph can have."""
    if top is not None and not (isinstance(top, int | np.integer) and top > 0):
        raise UserError(f"top is {top!r}; it must be a whole number above 0")
    if min_score is not None and not (
        isinstance(min_score, numbers.Real) and 0 <= float(min_score) <= 1
    ):
        raise UserError(f"min_score is {min_score!r}; it must be from 0 to 1")


def graph(
    predicted: BoxedTriples,
    top: int | None = None,
    min_score: float | None = None,
    most_alike: int = 0,
) -> BoxedTriples:
    """Up to `top` triples of at least `min_score`, in which nothing is said twice.

    A box is one object with one name, and two objects have one relation. A triple with the words
    of an earlier one, about other boxes, goes to the end; with `most_alike`, only so many stay.
    """
    triples = predicted.readable or predicted
    things = _Things(triples)
    claims, said = set[object](), collections.Counter[tuple[str, ...]]()
    firsts, repeats = list[tuple[int, int, int]](), list[tuple[int, int, int]]()
    scores = np.ones(len(triples.words)) if triples.log_prob is None else np.exp(triples.log_prob)
    if min_score is None and predicted.readable:
        min_score = min(_DOUBTFUL, scores.max(initial=0))
    for row in np.flatnonzero(scores >= (min_score or 0)).tolist():
        words, subject, target = triples.words[row], things.find(2 * row), things.find(2 * row + 1)
        if subject is None or target is None or things.clash(subject, target):
            continue
        own = _claims(subject, target, words)
        if not claims.isdisjoint(own) or 0 < most_alike <= said[words]:
            continue
        things.keep(subject, target)
        claims.update(own)
        (repeats if words in said else firsts).append((row, subject, target))
        said[words] += 1
        if len(firsts) == top:
            break
    rows, subjects, objects = np.array([*firsts, *repeats][:top], int).reshape(-1, 3).T
    return triples.rows(rows.tolist())._replace(
        subject_boxes=things.boxes[subjects],
        object_boxes=things.boxes[objects],
        pairs=np.stack([subjects, objects], 1),
    )


def _claims(subject: int, target: int, words: tuple[str, str, str]) -> list[object]:
    """What a triple settles. A later one about any of that would repeat or contradict it."""
    _, predicate, name = words
    claims: list[object] = [frozenset([subject, target]), (subject, predicate, name)]
    if _ONE_OWNER.fullmatch(predicate):
        claims.append(("owner", target))
    if (place := predicate.rpartition(" ")[2]) in ("on", "in"):  # A dog is on one thing at a time.
        claims.append((place, subject))
    return claims


class _Things:
    """The objects of a graph so far. Each is known by its first mention: 2 x its row, + 1 or 0."""

    def __init__(self, triples: BoxedTriples) -> None:
        self.boxes = np.stack([triples.subject_boxes, triples.object_boxes], 1).reshape(-1, 4)
        self._names = np.array([name for s, _, o in triples.words for name in (s, o)])
        self._kept: list[int] = []

    def find(self, mention: int) -> int | None:
        """The object that a mention is of, which may be new. None if it contradicts one."""
        overlaps, is_alike, clashes = self._compare(mention, self._kept)
        if (overlaps * is_alike > _SAME_THING).any():
            return self._kept[(overlaps * is_alike).argmax()]
        return None if clashes.any() else mention

    def clash(self, first: int, second: int) -> bool:
        """Whether two mentions can't be two objects. Two that are kept already are."""
        if first != second and {first, second} <= set(self._kept):
            return False
        return bool(self._compare(first, [second])[2].any())

    def keep(self, *mentions: int) -> None:
        """Makes objects of those that are new."""
        self._kept += [mention for mention in mentions if mention not in self._kept]

    def _compare(self, mention: int, others: list[int]) -> tuple[np.ndarray, ...]:
        box, boxes = self.boxes[mention], self.boxes[others]
        overlaps = pairwise_iou(box[None], boxes)[0]
        is_alike = self._names[others] == self._names[mention]
        sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
        smaller = np.minimum((box[2:] - box[:2]).prod(), (boxes[:, 2:] - boxes[:, :2]).prod(1))
        is_piece = (sides.clip(0).prod(1) >= _PIECE * smaller) | (overlaps > _SAME_THING)
        return overlaps, is_alike, (overlaps > _SAME_BOX) | (is_alike & is_piece)
