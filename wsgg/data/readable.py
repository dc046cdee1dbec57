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
_PLACE = 0.1  # the share of the picture from which on a thing can be where others are
_SCENE = 0.9  # and from which on it is all of it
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
    scores = np.ones(len(triples.words)) if triples.log_prob is None else np.exp(triples.log_prob)
    if min_score is None and predicted.readable:
        min_score = min(_DOUBTFUL, scores.max(initial=0))
    # Of two triples that can't both be told, the likelier is, wherever it stands in the list.
    things, told = _Things(triples), dict[int, tuple[int, int]]()
    for row in np.argsort(-scores, kind="stable")[: (scores >= (min_score or 0)).sum()].tolist():
        subject, target = things.find(2 * row), things.find(2 * row + 1)
        if (
            subject is not None
            and target is not None
            and things.relate(subject, target, triples.words[row][1])
        ):
            told[row] = subject, target

    said, firsts, repeats = collections.Counter[tuple[str, ...]](), list[int](), list[int]()
    for row in sorted(told):
        said[words := triples.words[row]] += 1
        if not 0 < most_alike < said[words]:
            (repeats if said[words] > 1 else firsts).append(row)
    rows = [*firsts, *repeats][:top]
    pairs = np.array([told[row] for row in rows], int).reshape(-1, 2)
    subjects, objects = things.boxes[pairs.T]
    return triples.rows(rows)._replace(subject_boxes=subjects, object_boxes=objects, pairs=pairs)


class _Things:
    """A graph so far. An object is known by its first mention: 2 x that triple's row, + 0 or 1."""

    def __init__(self, triples: BoxedTriples) -> None:
        self.boxes = np.stack([triples.subject_boxes, triples.object_boxes], 1).reshape(-1, 4)
        self._areas = (self.boxes[:, 2:] - self.boxes[:, :2]).prod(axis=1)
        self._names = np.array([name for s, _, o in triples.words for name in (s, o)])
        self._kept: list[int] = []
        self._claims: set[object] = set()
        self._clothes: dict[int, list[int]] = collections.defaultdict(list)

    def find(self, mention: int) -> int | None:
        """The object that a mention is of, which may be new. None if it contradicts one."""
        overlaps, is_alike, clashes = self._compare(mention, self._kept)
        if (overlaps * is_alike > _SAME_THING).any():
            return self._kept[(overlaps * is_alike).argmax()]
        return None if clashes.any() else mention

    def relate(self, subject: int, target: int, predicate: str) -> bool:
        """Adds a relation, unless it would repeat or contradict the others."""
        new = [end for end in (subject, target) if end not in self._kept]
        if subject == target or (new and self._compare(subject, [target])[2].any()):
            return False
        claims: list[object] = [
            frozenset([subject, target]),
            (subject, predicate, self._names[target]),
        ]
        if _ONE_OWNER.fullmatch(predicate):
            claims.append(("owner", target))
        if predicate == "in" and self._areas[target] > _SCENE:
            claims.append(
                ("scene", target)
            )  # That all else is in the room too goes without saying.
        elif predicate.rpartition(" ")[2] in ("on", "in"):
            # A dog is in one place, on the beach or in the water, and there perhaps on one thing.
            is_place = self._areas[target] > max(_PLACE, self._areas[subject])
            claims.append(("place" if is_place else "support", subject))
        # One who wears a skirt and a shirt doesn't wear a dress over both.
        clothes = self._clothes[subject] if predicate.startswith("wear") else []
        sizes = self._areas[clothes] / max(self._areas[target], 1e-9)
        is_covered = (self._shares(target, clothes) >= _PIECE) & (sizes > 1 / 3) & (sizes < 3)
        if is_covered.any() or not self._claims.isdisjoint(claims):
            return False
        self._kept += new
        self._claims.update(claims)
        clothes.append(target)
        return True

    def _compare(self, mention: int, others: list[int]) -> tuple[np.ndarray, ...]:
        """With each other: its IoU, whether it has its name, and whether they can't be two."""
        overlaps = pairwise_iou(self.boxes[mention, None], self.boxes[others])[0]
        is_alike = self._names[others] == self._names[mention]
        is_piece = (self._shares(mention, others) >= _PIECE) | (overlaps > _SAME_THING)
        return overlaps, is_alike, (overlaps > _SAME_BOX) | (is_alike & is_piece)

    def _shares(self, mention: int, others: list[int]) -> np.ndarray:
        """With each other: how much of the smaller box lies in the larger."""
        box, boxes = self.boxes[mention], self.boxes[others]
        sides = np.minimum(box[2:], boxes[:, 2:]) - np.maximum(box[:2], boxes[:, :2])
        smaller = np.minimum(self._areas[mention], self._areas[others])
        return sides.clip(0).prod(axis=1) / np.maximum(smaller, 1e-9)
