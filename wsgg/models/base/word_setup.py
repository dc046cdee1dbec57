"""A generator's words, from its config's files, its training records and its model folder."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from wsgg import config
from wsgg.data import vocabulary
from wsgg.data.reader import RecordReader
from wsgg.data.records import EXTRACTOR
from wsgg.data.roles import Role, Roles, Uses
from wsgg.data.scene_graphs import normalize
from wsgg.data.vocabulary import Vectors, Vocabularies, Vocabulary
from wsgg.protos.model_pb2 import PreprocessOptions
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.storage.folder import ModelFolder
from wsgg.utils import limits, progress
from wsgg.utils.errors import UserError


class _Survey(NamedTuple):
    """What the training records say."""

    extractor: str = ""
    labels: list[str] | None = None  # the detector's, if every record has labels and scores
    roles: Roles | None = None


def for_new_model(
    pipeline: Pipeline, vectors: Vectors, reads_detections: bool, infers_roles: bool
) -> Vocabularies:
    """Also sets the readers' `extractor` and `detections` from the records, if they are unset."""
    options, readers = (
        config.model_options(pipeline).preprocess_options,
        config.record_readers(pipeline),
    )
    is_open = reads_detections and not readers[0].HasField("detections")
    found = _survey(
        config.reader(pipeline, "train_reader"),
        wants_labels=is_open or readers[0].detections,
        wants_roles=infers_roles and not options.roles_file,
    )
    for reader in readers:
        if found.extractor and not reader.extractor:
            reader.extractor = found.extractor
        if is_open:
            reader.detections = bool(found.labels)
    words = vocabulary.load(options, found.roles, vectors)
    words["labels"] = Vocabulary(["", *filter(None, found.labels or ())])
    return _checked(words, options)


def for_trained_model(
    pipeline: Pipeline, vectors: Vectors, folder: ModelFolder, given: Collection[str]
) -> Vocabularies:
    """The folder has its own copy of the words, so only the files that are `given` are read."""
    options, words = config.model_options(pipeline).preprocess_options, dict(folder.vocabularies())
    training, least = words["training"], options.minimum_frequency

    def is_given(field: str) -> bool:
        return any(f"model.preprocess_options.{n}" in given for n in (field, "minimum_frequency"))

    if is_given("vocabulary_file"):
        named = vocabulary.read(options.vocabulary_file, least, vectors, training.roles)
        if named.words != training.words or not np.array_equal(named.vectors, training.vectors):
            raise UserError(
                f"{folder}: holds another model: its words or their vectors aren't those of "
                f"{options.vocabulary_file}"
            )
    if not options.closed_vocabulary_file:
        words["closed"] = training
    elif is_given("closed_vocabulary_file"):
        known = training.roles | words["closed"].roles
        own_first = known_first([training], vectors)
        words["closed"] = vocabulary.read(options.closed_vocabulary_file, least, own_first, known)
    return _checked(words, options)


def known_first(known: Sequence[Vocabulary], others: Vectors) -> Vectors:
    """The vectors that a model already has, and `others` only if it needs any."""

    def vectors(words: Roles) -> Mapping[str, np.ndarray]:
        rows = ((word, each.vectors[each.id(word)]) for each in known[::-1] for word in words)
        found = {word: vector for word, vector in rows if vector.any()}
        missing = {word: role for word, role in words.items() if word not in found}
        return {**found, **(others(missing) if missing else {})}

    return vectors


def _survey(options: CaptionGraphReader, wants_labels: bool, wants_roles: bool) -> _Survey:
    if not (wants_labels or wants_roles):
        try:
            (first,) = RecordReader(options, "train_reader", limit=1)
        except UserError:  # Importing a checkpoint needs no records, and training says so itself.
            return _Survey()
        return _Survey(first.text(EXTRACTOR))
    reader = RecordReader(options, "train_reader")
    extractor, labels, all_have_labels, uses = "", set[str](), True, Uses()
    for record in progress.counted(reader, len(reader)):
        extractor = extractor or record.text(EXTRACTOR)
        found = record.detections()
        labels.update(found[0] if found else ())
        all_have_labels &= bool(found)
        for graph in record.text_graphs() if wants_roles else ():
            uses.add(graph, is_parsed=bool(record.captions()))
    if wants_labels and len(labels) > limits.WORDS:
        raise UserError(
            f"config: train_reader has {len(labels)} labels; the limit is {limits.WORDS}"
        )
    names = sorted(set(map(normalize, labels))) if wants_labels and all_have_labels else None
    return _Survey(extractor, names, uses.roles())


def _checked(words: Vocabularies, options: PreprocessOptions) -> Vocabularies:
    for role in Role.OBJECT, Role.PREDICATE:
        if not words["closed"].may_be(role).any():
            path = options.closed_vocabulary_file or options.vocabulary_file
            raise UserError(
                f"{path}: has no {str(role.name).lower()} among the words that are kept; "
                "add one, or give each word's role in a column"
            )
    return words
