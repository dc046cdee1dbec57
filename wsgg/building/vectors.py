"""Word vectors as they are published: GloVe or word2vec text, an .npz file, or a spaCy model."""

import contextlib
import gzip
import io
import itertools
import pathlib
import re
import zipfile
import zlib
from collections.abc import Collection, Iterator
from typing import IO, Any

import numpy as np

from wsgg.parsing import language
from wsgg.utils import files
from wsgg.utils.errors import UserError

# Besides the data's words, so that a model can later predict others. Frequent ones come first.
COMMON_WORDS = 50_000
WordVector = tuple[str, Any]  # a word, and its vector or the text of its numbers


def select(
    source: str, wanted: Collection[str], common: int = COMMON_WORDS
) -> dict[str, np.ndarray]:
    """The vectors of `wanted`, in whatever letter case, and of the first `common` words."""
    kept: dict[str, np.ndarray] = {}
    rows = _rows(source)
    for number, (word, values) in enumerate(rows if wanted else itertools.islice(rows, common)):
        if (number < common or word.lower() in wanted) and word.split() == [word]:
            try:
                vector = np.array(values.split() if isinstance(values, str) else values, np.float32)
            except ValueError as error:
                raise UserError(f"{source}: the vector of {word!r} isn't numbers") from error
            width = len(next(iter(kept.values()), vector))
            if len(vector) != width or not np.isfinite(vector).all():
                raise UserError(f"{source}: the vector of {word!r} isn't {width} finite numbers")
            kept.setdefault(word, vector)
    if not kept:
        raise UserError(f"{source}: holds no word vectors")
    return kept


def _rows(source: str) -> Iterator[WordVector]:
    path = pathlib.Path(source)
    if path.is_dir() or (source.isidentifier() and not path.exists()):
        yield from _spacy(source)
        return
    with files.reading(path, "word vector file"):
        try:
            yield from _arrays(path) if path.suffix.lower() == ".npz" else _text(path)
        except (zipfile.BadZipFile, zlib.error, EOFError) as error:
            raise UserError(f"{path}: is truncated or damaged ({error})") from error


def _spacy(model: str) -> Iterator[WordVector]:
    vocab = language.load(
        model, ["tok2vec", "tagger", "parser", "senter", "ner"], "--word_vectors"
    ).vocab
    if not vocab.vectors.key2row:
        raise UserError(f"spaCy's model {model!r} has no word vectors; en_core_web_lg has")
    seen = set()
    for key, row in vocab.vectors.key2row.items():  # The keys come by frequency; the rows don't.
        word = vocab.strings[key]
        if (word.lower(), row) not in seen:  # "Horse" shares the row of "horse".
            seen.add((word.lower(), row))
            yield word, vocab.vectors.data[row]


def _arrays(path: pathlib.Path) -> Iterator[WordVector]:
    try:
        with np.load(path) as arrays:
            yield from zip(arrays["words"].astype(str).tolist(), arrays["vectors"], strict=True)
    except (KeyError, ValueError) as error:
        raise UserError(f"{path}: needs the arrays words and vectors, a row each") from error


def _text(path: pathlib.Path) -> Iterator[WordVector]:
    with _open(path) as binary, io.TextIOWrapper(binary, "utf-8-sig") as file:
        lines = ((number, line.rstrip()) for number, line in enumerate(file, 1) if line.strip())
        width = 0
        for number, line in lines:
            line = line.replace("\t", " ")
            if not width:
                if re.fullmatch(r"\d+ +\d+", line):
                    continue  # word2vec's header
                width = len(line.split()) - 1
                if not width:
                    raise UserError(f"{path}: line {number}: isn't a word and numbers with spaces")
            word, _, numbers = line.lstrip(" ").partition(" ")
            if numbers.count(" ") >= width:  # A few of GloVe's words have spaces in them.
                extra = numbers.split()[:-width]
                word += "".join(f" {part}" for part in extra if not _NUMBER.fullmatch(part))
            yield word, numbers


_NUMBER = re.compile(r"-?\d*\.\d+(e[-+]?\d+)?")


@contextlib.contextmanager
def _open(path: pathlib.Path) -> Iterator[IO[bytes] | gzip.GzipFile]:
    if path.suffix.lower() != ".zip":
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            yield file
        return
    with zipfile.ZipFile(path) as archive:
        names = [n for n in archive.namelist() if not re.search(r"(?i)/$|__MACOSX|readme|licen", n)]
        # GloVe's archive has four widths, and the paper's is 300.
        chosen = names if len(names) == 1 else [name for name in names if "300d" in name]
        if len(chosen) != 1:
            raise UserError(f"{path}: holds {names}; unpack the one with the word vectors")
        with archive.open(chosen[0]) as member:
            yield member
