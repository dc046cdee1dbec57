"""Vocabularies and their word vectors."""

import functools
import logging
import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from wsgg import files, limits
from wsgg.errors import UserError
from wsgg.protos.model_pb2 import PreprocessOptions

_log = logging.getLogger(__name__)
DEFAULT_COUNT = 1000
_COUNT_HEADING = re.compile(r"(?i)\W*(n|\D*(count|freq|num|occur|total)\D*)\W*")
_COUNT = r"""["']?\d+(?:[,. '\u00a0\u202f]\d{3})*(?:[.,]0+)?["']?"""


@functools.lru_cache(maxsize=2**16)
def normalize(word: str) -> str:
    """The form in which words are compared: in vocabularies, text graphs and annotations."""
    return " ".join(word.lower().split())


class Vocabulary:
    """Words and their vectors. Id 0 is both "unknown" and "background": "", a zero vector."""

    def __init__(self, words: Sequence[str], vectors: np.ndarray) -> None:
        self.words = list(words)
        self.vectors = vectors
        self._ids = {word: index for index, word in enumerate(words)}

    def __len__(self) -> int:
        return len(self.words)

    def id(self, word: str) -> int:
        return self._ids.get(normalize(word), 0)


class Vocabularies(NamedTuple):
    training: Vocabulary
    closed: Vocabulary  # the words that are predicted


def load(options: PreprocessOptions) -> Vocabularies:
    vectors = WordVectors(options).mean
    training = read(options.vocabulary_file, options.minimum_frequency, vectors)
    if options.closed_vocabulary_file in ("", options.vocabulary_file):
        return Vocabularies(training, training)
    closed = read(options.closed_vocabulary_file, options.minimum_frequency, vectors)
    return Vocabularies(training, closed)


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
    path: str, minimum_frequency: int, vectors: Callable[[str], np.ndarray | None]
) -> Vocabulary:
    """The file's entries that are frequent enough and have a vector, in its order."""
    frequent = dict.fromkeys(word for word, count in entries(path) if count >= minimum_frequency)
    if len(frequent) > limits.WORDS:
        raise UserError(f"{path}: has {len(frequent)} words; the limit is {limits.WORDS}")
    kept = {word: vector for word in frequent if (vector := vectors(word)) is not None}
    if not kept:
        raise UserError(
            f"{path}: no word has both a vector and a count of at least "
            f"minimum_frequency ({minimum_frequency})"
        )
    if dropped := [word for word in frequent if word not in kept]:
        _log.info(
            "%s: left out %d words with no vector, such as %r", path, len(dropped), dropped[0]
        )
    matrix = np.stack(list(kept.values()))
    return Vocabulary(["", *kept], np.pad(matrix, [(1, 0), (0, 0)]))


def entries(path: str) -> list[tuple[str, int]]:
    """Each line is a word or phrase, optionally with a count."""
    text = files.read_text(path, "vocabulary")
    lines = {number: line for number, line in enumerate(text.split("\n"), 1) if line.strip()}
    separator = _separator(list(lines.values()))
    rows = {}
    for number, line in lines.items():
        line = line.rstrip(f" {separator}")
        # A comma inside a count must not be taken for the separator.
        cells = re.fullmatch(rf"(.*?)[{separator}]\s*({_COUNT})", line)
        word, count = cells.groups() if cells else line.partition(separator)[::2]
        rows[number] = (line, "") if separator == " " and not cells else (word, count)

    # Whatever stands above a header row is a title.
    header = next((number for number, (_, count) in rows.items() if count), 0)
    header = header if header and _COUNT_HEADING.fullmatch(rows[header][1]) else 0
    found = []
    for number, (word, count) in rows.items():
        if number <= header:
            continue
        if "\t" in word.strip():
            raise UserError(f"{path}: line {number}: has more columns than a word and its count")
        if count and not re.fullmatch(_COUNT, count):
            raise UserError(f"{path}: line {number}: {count!r} after {word!r} isn't a count")
        digits = re.sub(r"[.,]0{1,2}\W*$|\D", "", count)
        word = re.sub(r'^"(.+)"$', r"\1", word.strip())
        found.append((normalize(word), int(digits) if digits else DEFAULT_COUNT))
    return found


def _separator(lines: list[str]) -> str:
    """A tab, unless there is none and most lines end in another separator and a number."""
    if not any("\t" in line for line in lines):
        for separator in ";,| ":
            ending = re.compile(rf"[{separator}]\s*{_COUNT}[ {separator}]*$")
            if 2 * sum(bool(ending.search(line)) for line in lines) > len(lines):
                return separator
    return "\t"
