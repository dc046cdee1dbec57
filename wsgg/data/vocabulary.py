"""Vocabularies and their word vectors."""

import io
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from wsgg.data import roles, word_files
from wsgg.data.roles import Role, Roles
from wsgg.data.scene_graphs import normalize
from wsgg.protos.model_pb2 import PreprocessOptions
from wsgg.utils import files, limits, remote
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)


class Vocabulary:
    """Words and their vectors. Id 0 is both "unknown" and "background": "", a zero vector."""

    def __init__(
        self,
        words: Sequence[str],
        vectors: np.ndarray | None = None,
        roles: Roles | None = None,
        buckets: int = 0,
    ) -> None:
        """`vectors` is [V, W]. Words are kept to their `roles`; one that has none may have either.

        With `buckets` there is no list of words: a word's id is its hash, modulo so many.
        """
        self.words, self.buckets = list(words), buckets
        self.vectors = np.zeros((len(words), 0)) if vectors is None else vectors
        self.roles = {word: roles[word] for word in self.words if roles and roles.get(word)}
        self._ids = {word: index for index, word in enumerate(words)}

    def __len__(self) -> int:
        return len(self.words)

    def id(self, word: str) -> int:
        """A word's id, whatever its letter case and spacing; 0 if it isn't known."""
        return self._ids.get(normalize(word), 0)

    def may_be(self, role: Role) -> np.ndarray:
        """bool [V]: whether a word may be predicted in this role. Id 0 never is."""
        return np.array([bool(word and self.roles.get(word, role) & role) for word in self.words])


Vocabularies = Mapping[str, Vocabulary]  # all of a model's, by names of its own choice
# Gives a vector to each of some words, with their roles, that it has one for.
Vectors = Callable[[Roles], Mapping[str, np.ndarray]]


def to_arrays(vocabularies: Vocabularies) -> dict[str, Any]:
    """The form in which they are stored."""
    arrays: dict[str, Any] = {}
    for name, each in vocabularies.items():
        arrays[f"{name}_words"], arrays[f"{name}_vectors"] = each.words, each.vectors
        arrays[f"{name}_roles"] = [int(each.roles.get(word, 0)) for word in each.words]
        arrays[f"{name}_buckets"] = each.buckets
    return arrays


def from_arrays(arrays: Mapping[str, np.ndarray]) -> Vocabularies:
    """The reverse of `to_arrays`."""
    vocabularies = {}
    for name in (key.removesuffix("_words") for key in arrays if key.endswith("_words")):
        words = arrays[f"{name}_words"].tolist()
        known = dict(zip(words, map(Role, arrays[f"{name}_roles"].tolist()), strict=True))
        vectors, buckets = arrays[f"{name}_vectors"], int(arrays[f"{name}_buckets"])
        vocabularies[name] = Vocabulary(words, vectors, known, buckets)
    return vocabularies


def to_bytes(vocabularies: Vocabularies) -> bytes:
    """The bytes of an .npz file, to send or to keep inside another file."""
    file = io.BytesIO()
    np.savez(file, **to_arrays(vocabularies))
    return file.getvalue()


def from_bytes(data: bytes) -> Vocabularies:
    """The reverse of `to_bytes`."""
    return from_arrays(np.load(io.BytesIO(data)))


def load(
    options: PreprocessOptions, known: Roles | None = None, vectors: Vectors | None = None
) -> dict[str, Vocabulary]:
    """The "training" words of a config's files, and the "closed" ones, which are predicted.

    `known` are the words' roles, for a config that has no roles_file. By default the `vectors`
    are those of its files.
    """
    if options.roles_file:
        known = roles.joined((each.word, each.role) for each in entries(options.roles_file))
    given = options.minimum_frequency, vectors or WordVectors(options), known or {}
    training = closed = read(options.vocabulary_file, *given)
    if options.closed_vocabulary_file not in ("", options.vocabulary_file):
        closed = read(options.closed_vocabulary_file, *given)
    return {"training": training, "closed": closed}


class WordVectors:
    """A word per line, and a .npy matrix with the same rows."""

    def __init__(self, options: PreprocessOptions) -> None:
        words_path, path = options.glove_vocabulary_file, options.glove_embedding_file
        try:
            with remote.local(path) as own:  # The mapping outlives a temporary copy.
                self._matrix = np.lib.format.open_memmap(own, mode="r")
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

    def __call__(self, words: Iterable[str]) -> dict[str, np.ndarray]:
        """The `mean` of each phrase that has one."""
        return {word: vector for word in words if (vector := self.mean(word)) is not None}

    def whole(self) -> dict[str, np.ndarray]:
        """Every line's vector, for a file that lists whole phrases."""
        return {word: self._matrix[row].astype(np.float32) for word, row in self._rows.items()}

    def mean(self, phrase: str) -> np.ndarray | None:
        """A phrase's vector [W]: the mean over those of its words that have one, or None."""
        rows = [self._rows[word] for word in phrase.split() if word in self._rows]
        if not rows:
            return None
        vector = self._matrix[rows].astype(np.float32).mean(axis=0)
        if not np.isfinite(vector).all():
            raise UserError(f"{self._path}: the vector of {phrase!r} isn't finite")
        return vector


def read(path: str, minimum_frequency: int, vectors: Vectors, known: Roles) -> Vocabulary:
    """The file's entries that are frequent enough and have a vector, in its order.

    A word has the role that the file gives it, or else the one that is `known`.
    """
    listed = entries(path)
    frequent = roles.joined((word, role) for word, n, role in listed if n >= minimum_frequency)
    if len(frequent) > limits.WORDS:
        raise UserError(f"{path}: has {len(frequent)} words; the limit is {limits.WORDS}")
    frequent = {word: role or roles.of(word, known) for word, role in frequent.items()}
    found = vectors(frequent)
    kept = {word: found[word] for word in frequent if word in found}
    if not kept:
        raise UserError(
            f"{path}: no word has both a vector and a count of at least "
            f"minimum_frequency ({minimum_frequency})"
        )
    rare = [entry.word for entry in listed if entry.word not in frequent]
    unknown = [word for word in frequent if word not in kept]
    for reason, words in (f"a count under {minimum_frequency}", rare), ("no vector", unknown):
        if words:
            _log.info(
                "%s: left out %d words with %s, such as %r", path, len(words), reason, words[0]
            )
    matrix = np.pad(np.stack(list(kept.values())), [(1, 0), (0, 0)])
    return Vocabulary(["", *kept], matrix, frequent)


def entries(path: str) -> Sequence[word_files.ListedWord]:
    """The rows of a vocabulary file, on any file system."""
    with files.reading(path, "vocabulary"), remote.local(path) as own:
        return word_files.read(str(own))
