"""The words of --objects_file and --predicates_file, for a model that was trained on others."""

import logging

import numpy as np

from wsgg.data import roles, vocabulary
from wsgg.data.roles import Role
from wsgg.data.vocabulary import Vectors, Vocabularies, Vocabulary
from wsgg.data.word_files import WordFiles
from wsgg.models.base import word_setup
from wsgg.parsing import inflection
from wsgg.utils import limits
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)


def read(files: WordFiles, words: Vocabularies, vectors: Vectors) -> Vocabulary:
    """The vocabulary to predict: the files' words as they are given, and the other kind's own."""
    closed, training, given = words["closed"], words["training"], files.listed()
    lists = {
        role: _words_of(given[role]) if role in given else _own(closed, role)
        for role in (Role.OBJECT, Role.PREDICATE)
    }
    wanted = roles.joined((word, role) for role, listed in lists.items() for word in listed)
    new = [word for word in lists[Role.PREDICATE] if files.predicates and not training.id(word)]
    found = {
        word: training.vectors[row]
        for word, row in _inflected(new, training).items()
        if wanted[word] == Role.PREDICATE
    }
    rest = {word: role for word, role in wanted.items() if word not in found}
    found |= word_setup.known_first([training, closed], vectors)(rest)
    for role, path in given.items():
        missing = [word for word in lists[role] if word not in found]
        if len(missing) == len(lists[role]):
            raise UserError(f"{path}: none of its words, such as {missing[0]!r}, has a vector")
        if missing:
            _log.warning("%s: left out, as they have no vector: %s", path, ", ".join(missing[:20]))
    kept = [word for word in wanted if word in found]
    matrix = np.pad(np.stack([found[word] for word in kept]), [(1, 0), (0, 0)])
    return Vocabulary(["", *kept], matrix, wanted)


def trained_ids(other: Vocabulary, training: Vocabulary) -> list[int]:
    """Each word's id in `training`, or -1. A predicate that `read` matched gets its match's."""
    trained = {vector.tobytes() for vector in training.vectors[1:]}
    matched = [
        word
        for word, vector in zip(other.words, other.vectors, strict=True)
        if other.roles.get(word) == Role.PREDICATE
        if not training.id(word) and vector.tobytes() in trained
    ]
    rows = _inflected(matched, training)
    return [0] + [training.id(word) or rows.get(word, -1) for word in other.words[1:]]


def _inflected(predicates: list[str], training: Vocabulary) -> dict[str, int]:
    """For each that has one, the first trained predicate that differs only by inflection."""
    own = _own(training, Role.PREDICATE) if predicates else []
    rows = {inflection.natural(word): training.id(word) for word in reversed(own)}
    return {word: rows[form] for word in predicates if (form := inflection.natural(word)) in rows}


def _own(words: Vocabulary, role: Role) -> list[str]:
    return [word for word, fits in zip(words.words, words.may_be(role), strict=True) if fits]


def _words_of(path: str) -> list[str]:
    listed = list(dict.fromkeys(entry.word for entry in vocabulary.entries(path)))
    if not listed:
        raise UserError(f"{path}: holds no words")
    if len(listed) > limits.WORDS:
        raise UserError(f"{path}: has {len(listed)} words; the limit is {limits.WORDS}")
    return listed
