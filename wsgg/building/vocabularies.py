"""The words that a model is trained on, the words that it predicts, and their vectors."""

import pathlib
from collections.abc import Collection, Mapping, Sequence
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

_FEW_WORDS = 1000  # Up to so many, even the rarest is kept.
EVERY_ROLE = Role.OBJECT | Role.PREDICATE


class Classes(NamedTuple):
    """The words that a data set or the user lists."""

    words: Sequence[tuple[str, Role]] = ()
    complete: Role = Role.UNKNOWN  # the roles in which no others are to be predicted


class PublishedVectors:
    """Word vectors from a file or a spaCy model, for the models that learn each name."""

    most = 150, 50  # of the captions' entities and predicates, as in Xu's split

    def __init__(self, source: str) -> None:
        self.source = source

    def table(self, phrases: Collection[str], train: Tally) -> Mapping[str, np.ndarray]:
        """The rows of the folder's files of vectors."""
        return vectors.select(self.source, {word for phrase in phrases for word in phrase.split()})

    def roles(self, train: Tally) -> dict[str, Role]:
        """The roles of the training words."""
        return train.uses.roles()

    def more_words(self) -> list[tuple[str, Role]]:
        """What is predicted beside the captions' words."""
        return []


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
    source: PublishedVectors,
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
    given = [word for (word, role), _ in train.uses.given.most_common() if role & ~classes.complete]
    more = [use for use in source.more_words() if from_captions and use[1] & ~classes.complete]

    wanted = dict.fromkeys([*frequent, *listed, *given, *(word for word, _ in more)])
    table = source.table(wanted, train)
    lower = {word.lower() for word in table}
    known = {phrase for phrase in wanted if not lower.isdisjoint([phrase, *phrase.split()])}
    training = [word for word in frequent if word in known]
    trained = set(training)
    entities, predicates = (
        [word for word, _ in kind.most_common() if word in trained and role & ~classes.complete]
        for kind, role in [(train.entities, Role.OBJECT), (train.predicates, Role.PREDICATE)]
    )
    if from_captions:  # Graphs and boxes beside the captions add their words, and take none away.
        entities, predicates = entities[: source.most[0]], predicates[: source.most[1]]
    own = [*entities, *predicates, *(given if from_captions else ())]
    chosen = dict.fromkeys([*own, *listed, *(word for word, _ in more)])
    closed = [word for word in chosen if word in known]
    if not (training and closed):
        example = f", such as {next(iter(wanted))!r}," if wanted else ""
        raise UserError(f"no frequent word of the training images{example} is in {source.source}")

    def write_lines(name: str, lines: Sequence[str]) -> None:
        (folder / name).write_text("".join(f"{line}\n" for line in lines), "utf-8", "replace")

    write_lines(options.vocabulary_file, [f"{word}\t{count}" for word, count in counts.items()])
    write_lines(options.closed_vocabulary_file, [f"{word}\t{DEFAULT_COUNT}" for word in closed])
    if options.roles_file:
        found = source.roles(train)
        found |= {word: role for word, role in roles.joined(more).items() if not found.get(word)}
        found |= {word: role for word, role in listed.items() if role}
        pairs = ((word, role) for word in wanted for role in found.get(word, ()))
        lines = (f"{word}\t{str(role.name).lower()}" for word, role in pairs)
        write_lines(options.roles_file, ["word\trole", *lines])
    write_lines(options.glove_vocabulary_file, list(table))
    matrix = np.stack(list(table.values()))
    np.save(folder / options.glove_embedding_file, matrix)
    options.embedding_dims = matrix.shape[1]
    return WrittenWords(training, closed, [word for word in wanted if word not in known])
