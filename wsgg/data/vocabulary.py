"""Vocabularies and their word vectors."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wsgg.data import roles, word_files
from wsgg.data.roles import Role, Roles
from wsgg.data.scene_graphs import normalize
from wsgg.protos.model_pb2 import PreprocessOptions
from wsgg.utils import files, limits
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)


class Vocabulary:
    """Words and their vectors. Id 0 is both "unknown" and "background": "", a zero vector."""

    def __init__(self, words: Sequence[str], vectors: np.ndarray, known: Roles | None = None):
        """`known` has the roles that words are kept to. A word that it lacks may have either."""
        self.words = list(words)
        self.vectors = vectors
        self.roles = {word: known[word] for word in self.words if known and known.get(word)}
        self._ids = {word: index for index, word in enumerate(words)}

    def __len__(self) -> int:
        return len(self.words)

    def id(self, word: str) -> int:
        return self._ids.get(normalize(word), 0)

    def may_be(self, role: Role) -> np.ndarray:
        """By id, whether a word may be predicted in this role. Id 0 never is."""
        return np.array([bool(word and self.roles.get(word, role) & role) for word in self.words])


class Vocabularies(NamedTuple):
    training: Vocabulary
    closed: Vocabulary  # the words that are predicted


def load(options: PreprocessOptions, known: Roles | None = None) -> Vocabularies:
    """`known` are the words' roles, for a config that has no roles_file."""
    if options.roles_file:
        known = roles.joined((each.word, each.role) for each in word_files.read(options.roles_file))
    given = options.minimum_frequency, WordVectors(options).mean, known or {}
    training = read(options.vocabulary_file, *given)
    if options.closed_vocabulary_file in ("", options.vocabulary_file):
        return Vocabularies(training, training)
    return Vocabularies(training, read(options.closed_vocabulary_file, *given))


class WordVectors:
    """A word per line, and a .npy matrix with the same rows."""

    def __init__(self, options: PreprocessOptions) -> None:
        words_path, path = options.glove_vocabulary_file, options.glove_embedding_file
        try:
            self._matrix = np.lib.format.open_memmap(path, mode="r")
        except OSError as error:
            raise UserError(f"{path}: can't read the word vectors: {error.strerror}") from error
        except ValueError as error:
            raise UserError(f"{path}: the word vectors aren't a whole .npy file") from error
        if (
            self._matrix.shape[1:] != (options.embedding_dims,)
            or self._matrix.dtype.kind not in "fiu"
        ):
            raise UserError(
                f"{path}: holds {self._matrix.dtype} of shape {self._matrix.shape}, "
                f"but embedding_dims calls for rows of {options.embedding_dims} numbers"
            )
        # Not splitlines: it also splits at characters that are words in GloVe.
        words = files.read_text(words_path, "vectors' word list").removesuffix("\n").split("\n")
        if len(words) != len(self._matrix):
            words = [word for word in words if word.strip()]
        if len(words) != len(self._matrix):
            raise UserError(
                f"{words_path}: has {len(words)} words, but {path} has {len(self._matrix)} vectors"
            )
        self._path = path
        # In a cased list, "paris" takes its own vector if it has one, else that of "Paris".
        self._rows = {word.strip().lower(): row for row, word in reversed(list(enumerate(words)))}
        self._rows.update((word, row) for row, word in enumerate(words))

    def mean(self, phrase: str) -> np.ndarray | None:
        """Over those of the phrase's words that have a vector."""
        rows = [self._rows[word] for word in phrase.split() if word in self._rows]
        if not rows:
            return None
        vector = self._matrix[rows].astype(np.float32).mean(axis=0)
        if not np.isfinite(vector).all():
            raise UserError(f"{self._path}: the vector of {phrase!r} isn't finite")
        return vector


def read(
    path: str, minimum_frequency: int, vectors: Callable[[str], np.ndarray | None], known: Roles
) -> Vocabulary:
    """The file's entries that are frequent enough and have a vector, in its order.

    A word has the role that the file gives it, or else the one that is `known`.
    """
    entries = word_files.read(path)
    frequent = roles.joined((word, role) for word, n, role in entries if n >= minimum_frequency)
    if len(frequent) > limits.WORDS:
        raise UserError(f"{path}: has {len(frequent)} words; the limit is {limits.WORDS}")
    kept = {word: vector for word in frequent if (vector := vectors(word)) is not None}
    if not kept:
        raise UserError(
            f"{path}: no word has both a vector and a count of at least "
            f"minimum_frequency ({minimum_frequency})"
        )
    rare = [entry.word for entry in entries if entry.word not in frequent]
    unknown = [word for word in frequent if word not in kept]
    for reason, words in (f"a count under {minimum_frequency}", rare), ("no vector", unknown):
        if words:
            _log.info(
                "%s: left out %d words with %s, such as %r", path, len(words), reason, words[0]
            )
    matrix = np.pad(np.stack(list(kept.values())), [(1, 0), (0, 0)])
    return Vocabulary(["", *kept], matrix, {w: frequent[w] or roles.of(w, known) for w in kept})
