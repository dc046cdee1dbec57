"""The words that a model is trained on, the words that it predicts, and their vectors."""

import pathlib
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from wsgg.building import vectors
from wsgg.building.tally import Tally
from wsgg.data import roles
from wsgg.data.roles import Role
from wsgg.data.scene_graphs import normalize
from wsgg.data.word_files import DEFAULT_COUNT
from wsgg.protos.model_pb2 import PreprocessOptions
from wsgg.utils import limits
from wsgg.utils.errors import UserError

_ENTITIES, _PREDICATES = 150, 50  # as many as in Xu's split
_FEW_WORDS = 1000  # Up to so many, even the rarest is kept.


class Classes(NamedTuple):
    """The words that a data set or the user lists."""

    words: Sequence[tuple[str, Role]] = ()
    are_all: bool = False  # whether no others are to be predicted


class WrittenWords(NamedTuple):
    """What was written: the words of each file, and those that were left out."""

    training: list[str]
    closed: list[str]
    without_vector: list[str]


def minimum_frequency(train: Tally) -> int:
    """The count under which a word is left out: 1 for few words, else 5 or what the limit needs."""
    counts = sorted((train.entities + train.attributes + train.predicates).values(), reverse=True)
    over_limit = counts[limits.WORDS : limits.WORDS + 1]
    return 1 if len(counts) <= _FEW_WORDS else max([5, *(count + 1 for count in over_limit)])


def write(
    folder: pathlib.Path,
    options: PreprocessOptions,
    train: Tally,
    classes: Classes,
    vector_source: str,
) -> WrittenWords:
    """Writes the files that `options` names, and sets its embedding_dims.

    Only the training split is counted, so that the others choose nothing.
    """
    counts = dict((train.entities + train.attributes + train.predicates).most_common())
    listed = roles.joined((normalize(word), role) for word, role in classes.words)
    from_captions = bool(train.totals["captions"])
    if not from_captions:
        rest = {word: count for word, count in counts.items() if word not in listed}
        counts = dict.fromkeys(listed, DEFAULT_COUNT) | rest
    frequent = [word for word, count in counts.items() if count >= options.minimum_frequency]
    given = [word for (word, _), _ in train.uses.given.most_common()]

    wanted = dict.fromkeys([*frequent, *listed, *(() if classes.are_all else given)])
    table = vectors.select(vector_source, {word for phrase in wanted for word in phrase.split()})
    lower = {word.lower() for word in table}
    known = {phrase for phrase in wanted if not lower.isdisjoint(phrase.split())}
    training = [word for word in frequent if word in known]
    trained = set(training)
    entities, predicates = (
        [word for word, _ in kind.most_common() if word in trained]
        for kind in (train.entities, train.predicates)
    )
    if from_captions:  # Graphs and boxes beside the captions add their words, and take none away.
        entities, predicates = entities[:_ENTITIES], predicates[:_PREDICATES]
    own = [*entities, *predicates, *(given if from_captions else ())]
    chosen = listed if classes.are_all else dict.fromkeys([*own, *listed])
    closed = [word for word in chosen if word in known]
    if not (training and closed):
        example = f", such as {next(iter(wanted))!r}," if wanted else ""
        raise UserError(f"no frequent word of the training images{example} is in {vector_source}")

    def write_lines(name: str, lines: Sequence[str]) -> None:
        (folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8", "replace")

    write_lines(options.vocabulary_file, [f"{word}\t{count}" for word, count in counts.items()])
    write_lines(options.closed_vocabulary_file, [f"{word}\t{DEFAULT_COUNT}" for word in closed])
    if options.roles_file:
        found = train.uses.roles()
        found |= {word: role for word, role in listed.items() if role}
        pairs = ((word, role) for word in wanted for role in found.get(word, ()))
        lines = (f"{word}\t{str(role.name).lower()}" for word, role in pairs)
        write_lines(options.roles_file, ["word\trole", *lines])
    write_lines(options.glove_vocabulary_file, list(table))
    matrix = np.stack(list(table.values()))
    np.save(folder / options.glove_embedding_file, matrix)
    options.embedding_dims = matrix.shape[1]
    return WrittenWords(training, closed, [word for word in wanted if word not in known])
