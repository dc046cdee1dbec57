"""How the starter's predicates, the trained ones and those that are asked for mean each other.

They are compared in their natural forms, so "wear" is "wearing". A model's *outcomes* are its
trained predicates and then the starter's; the latter hold what the former don't take over.
"""

from collections.abc import Sequence

import numpy as np

from wsgg.data import prepositions
from wsgg.parsing import inflection

_SHARE = 0.05  # of its stand-in's probability, for a predicate that was never seen
_ALIKE = {
    "beneath": "under", "underneath": "under", "below": "under", "atop": "on top of",
    "adjacent to": "next to", "beside": "next to", "alongside": "next to", "close to": "near",
    "by": "near", "over": "above", "inside": "in", "inside of": "in", "within": "in",
    "outside of": "outside", "upon": "on", "onto": "on", "holding onto": "holding",
}  # fmt: skip


def taken_over(starters: Sequence[str], trained: Sequence[str]) -> np.ndarray:
    """[S, S + T]: where each of the starter's probabilities goes among the outcomes, at first."""
    shares = _same(starters, trained)
    kept = np.diag(~shares.any(axis=1)).astype(np.float32)
    shares = shares / np.maximum(shares.sum(axis=1, keepdims=True), 1)
    return np.hstack([_with_stand_ins(shares, starters, trained), kept])


def asked_for(
    starters: Sequence[str], trained: Sequence[str], spellings: Sequence[str], words: Sequence[str]
) -> np.ndarray:
    """[outcomes, len(words)]: how much of each outcome's probability counts for each word.

    `spellings` are the `trained` predicates as their data has them. An outcome that isn't asked
    for counts for what it ends in: "sitting on" for "on".
    """
    known = {word: word for word in starters} | dict(zip(spellings, trained, strict=True))
    forms = [known.get(word) or inflection.natural(word) for word in words]
    outcomes = [*trained, *starters]
    shares = _same(outcomes, forms)
    # Data that has two spellings of one form keeps them apart.
    exact = _same(spellings, words)
    shares[: len(trained)] = np.where(exact.any(axis=0), exact, shares[: len(trained)])
    shares = _with_stand_ins(shares, outcomes, forms)
    for row, outcome in enumerate(outcomes):
        if outcome not in forms and (general := _stand_in(outcome, forms)):
            shares[row, forms.index(general)] = 1
    return shares


def implied(words: Sequence[str]) -> np.ndarray:
    """[P, P]: 1 where the row's being true makes the column's: "lying on", "on"."""
    places = {word: place for place, word in enumerate(words)}
    matrix = np.eye(len(words), dtype=np.float32)
    for row, word in enumerate(words):
        verb, _, rest = word.partition(" ")
        if rest in places and verb not in prepositions.ALL:
            matrix[row, places[rest]] = 1
    return matrix


def _same(rows: Sequence[str], columns: Sequence[str]) -> np.ndarray:
    return (np.array(rows, str)[:, None] == np.array(columns, str)).astype(np.float32)


def _with_stand_ins(shares: np.ndarray, rows: Sequence[str], columns: Sequence[str]) -> np.ndarray:
    others = [form if form in rows else _stand_in(form, rows) for form in columns]
    return np.where(shares.any(axis=0), shares, _SHARE * _same(rows, others))


def _stand_in(form: str, known: Sequence[str]) -> str:
    """The longest known ending of a predicate, or a word that means the same; else ""."""
    words = form.split()
    endings = [" ".join(words[start:]) for start in range(len(words))]
    choices = (word for ending in endings for word in (ending, _ALIKE.get(ending)))
    return next((word for word in choices if word in known and word != form and word), "")
