"""The words that a model is trained on, the words that it predicts, and their vectors."""

import pathlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wsgg import limits
from wsgg.building import vectors
from wsgg.building.tally import Tally
from wsgg.data import vocabulary
from wsgg.errors import UserError
from wsgg.protos.model_pb2 import PreprocessOptions

_ENTITIES, _PREDICATES = 150, 50  # as many as in Xu's split
_FEW_WORDS = 1000  # Up to so many, even the rarest is kept.


class Words(NamedTuple):
    training: list[str]
    closed: list[str]
    without_vector: list[str]


def minimum_frequency(train: Tally) -> int:
    counts = sorted((train.entities + train.attributes + train.predicates).values(), reverse=True)
    over_limit = counts[limits.WORDS : limits.WORDS + 1]
    return 1 if len(counts) <= _FEW_WORDS else max([5, *(count + 1 for count in over_limit)])


def write(
    folder: pathlib.Path,
    options: PreprocessOptions,
    train: Tally,
    classes: Sequence[str],
    vector_source: str,
) -> Words:
    """Writes the files that `options` names, and sets its embedding_dims.

    Only the training split is counted, so that the others choose nothing.
    """
    counts = dict((train.entities + train.attributes + train.predicates).most_common())
    listed = dict.fromkeys(map(vocabulary.normalize, classes), vocabulary.DEFAULT_COUNT)
    from_captions = bool(train.totals["captions"])
    if not from_captions:
        counts = listed | {word: count for word, count in counts.items() if word not in listed}
    frequent = [word for word, count in counts.items() if count >= options.minimum_frequency]
    annotated = [word for triple, _ in train.triples.most_common() for word in triple]
    given = list(dict.fromkeys(listed or (annotated if from_captions else ())))

    wanted = dict.fromkeys([*frequent, *given])
    table = vectors.select(vector_source, {word for phrase in wanted for word in phrase.split()})
    lower = {word.lower() for word in table}
    known = {phrase for phrase in wanted if not lower.isdisjoint(phrase.split())}
    training = [word for word in frequent if word in known]
    entities, predicates = (
        [word for word, _ in kind.most_common() if word in known]
        for kind in (train.entities, train.predicates)
    )
    if from_captions:
        entities, predicates = entities[:_ENTITIES], predicates[:_PREDICATES]
    closed = [word for word in dict.fromkeys(given or entities + predicates) if word in known]
    if not (training and closed):
        example = f", such as {next(iter(wanted))!r}," if wanted else ""
        raise UserError(f"no frequent word of the training images{example} is in {vector_source}")

    def write_lines(name: str, lines: Sequence[str]) -> None:
        (folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8", "replace")

    write_lines(options.vocabulary_file, [f"{word}\t{count}" for word, count in counts.items()])
    write_lines(
        options.closed_vocabulary_file, [f"{w}\t{vocabulary.DEFAULT_COUNT}" for w in closed]
    )
    write_lines(options.glove_vocabulary_file, list(table))
    matrix = np.stack(list(table.values()))
    np.save(folder / options.glove_embedding_file, matrix)
    options.embedding_dims = matrix.shape[1]
    return Words(training, closed, [word for word in wanted if word not in known])
