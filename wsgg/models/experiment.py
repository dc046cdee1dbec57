"""Joins the config that a command was given with what its model folder already holds."""

import functools
import logging
import pathlib
from collections.abc import Sequence
from typing import Literal, NamedTuple

import numpy as np

from wsgg import config
from wsgg.config import checks
from wsgg.data import extractors, vocabulary
from wsgg.data.roles import Role, Roles, Uses
from wsgg.data.vocabulary import Vocabularies
from wsgg.models.glat import graph_reader
from wsgg.models.glat.node_graphs import NodeWords
from wsgg.protos.model_pb2 import PreprocessOptions
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.storage.folder import ModelFolder
from wsgg.utils import progress
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)


class Experiment(NamedTuple):
    folder: ModelFolder
    pipeline: Pipeline
    words: Vocabularies | NodeWords

    @property
    def vocabularies(self) -> Vocabularies:
        assert isinstance(self.words, Vocabularies)
        return self.words

    @property
    def node_words(self) -> NodeWords:
        assert isinstance(self.words, NodeWords)
        return self.words


class Decoding(NamedTuple):
    """What a WSSGG model's output is to be, beyond its config."""

    glat: Experiment | None = None  # to fuse it with
    graph_constraint: bool = False  # one name for each box, and one predicate for each pair


PLAIN = Decoding()


def load_decoding(glat_dir: str | None, graph_constraint: bool = False) -> Decoding:
    return Decoding(load(None, glat_dir, kind="GLAT") if glat_dir else None, graph_constraint)


def load(
    pipeline_proto: str | None = None,
    model_dir: str | None = None,
    overrides: Sequence[str] = (),
    closed_vocabulary_file: str | None = None,
    kind: Literal["WSSGG", "GLAT", None] = None,
) -> Experiment:
    """Writes nothing. The given config wins over the folder's, and each difference is reported.

    A model that isn't of the `kind` is refused.
    """
    if not (pipeline_proto or model_dir):
        raise UserError("--pipeline_proto or --model_dir is required")
    folder = ModelFolder(model_dir or pathlib.Path("logs", pathlib.Path(str(pipeline_proto)).stem))
    if not (pipeline_proto or folder.config_path.exists()):
        raise UserError(f"{folder}: isn't a model folder: it has no {folder.config_path.name}")
    pipeline = config.override(config.load(pipeline_proto or folder.config_path), overrides)
    checks.check(pipeline)
    found = _kind(pipeline)
    if kind not in (None, found):
        raise UserError(f"{pipeline_proto or folder}: is a {found} model, and {kind}'s is needed")
    if closed_vocabulary_file:
        if found == "GLAT":
            raise UserError("--closed_vocabulary_file isn't for GLAT, whose words are its graphs'")
        options = config.model_options(pipeline).preprocess_options
        options.closed_vocabulary_file = str(pathlib.Path(closed_vocabulary_file).absolute())
    if not folder.has_model():
        _take_from_records(pipeline)
        return Experiment(folder, pipeline, _new_words(pipeline))

    changes = _changes(folder, pipeline, is_named=bool(model_dir))
    if found == "GLAT":
        return Experiment(folder, pipeline, folder.vocabularies(NodeWords))
    renamed = {"closed_vocabulary_file"} if closed_vocabulary_file else set()
    for field in "vocabulary_file", "closed_vocabulary_file":
        names = (f"model.preprocess_options.{name}" for name in (field, "minimum_frequency"))
        renamed |= {field} if pipeline_proto or any(name in changes for name in names) else set()
    return Experiment(folder, pipeline, _stored_words(folder, pipeline, renamed))


def _kind(pipeline: Pipeline) -> str:
    return "GLAT" if config.is_glat(pipeline) else "WSSGG"


def _take_from_records(pipeline: Pipeline) -> None:
    """Decides whether the improved recipe reads the detector's labels and scores."""
    given = config.detections(pipeline)
    if given is None and config.model_options(pipeline).HasField("pair_options"):
        from wsgg.data.reader import Reader  # Late, as it imports TensorFlow.

        given = Reader(config.reader(pipeline, "train_reader"), "train_reader").has_detections()
    config.set_detections(pipeline, given)


def _roles_in_records(pipeline: Pipeline) -> Roles:
    from wsgg.data.reader import Reader  # Late, as it imports TensorFlow.

    reader, uses = Reader(config.reader(pipeline, "train_reader"), "train_reader"), Uses()
    for record in progress.counted(map(reader.record, range(len(reader))), len(reader)):
        for graph in record.text_graphs():
            uses.add(graph, is_parsed=bool(record.captions()))
    return uses.roles()


def _new_words(pipeline: Pipeline) -> Vocabularies | NodeWords:
    if not config.is_glat(pipeline):
        model = config.model_options(pipeline)
        needs_roles = model.HasField("pair_options") and not model.preprocess_options.roles_file
        known = _roles_in_records(pipeline) if needs_roles else {}
        return _checked(vocabulary.load(model.preprocess_options, known), model.preprocess_options)
    options = config.glat_options(pipeline)
    if options.HasField("fine_tune"):
        return load(None, options.fine_tune.glat_dir, kind="GLAT").words
    return graph_reader.count_words(pipeline.train_reader, options.minimum_frequency)


def _changes(folder: ModelFolder, pipeline: Pipeline, is_named: bool) -> dict[str, str]:
    stored = config.load(folder.config_path)
    if _kind(stored) != _kind(pipeline):
        raise UserError(f"{folder}: holds a {_kind(stored)} model; give a new --model_dir")
    extractors.check(config.extractor(pipeline), config.extractor(stored), "the config")
    config.set_extractor(pipeline, config.extractor(stored))
    if config.detections(pipeline) is None:
        config.set_detections(pipeline, config.detections(stored))
    config.set_detections(pipeline, config.detections(pipeline))
    changes = config.differences(stored, pipeline)
    # Configs in different folders can share a name, and so a default model folder.
    telling = [name for name in changes if name.startswith(("model.", "train_reader.", "seed"))]
    of_prediction = "closed_vocabulary_file", "list_more_pairs"
    if not is_named and (telling := [n for n in telling if not n.endswith(of_prediction)]):
        raise UserError(
            f"{folder}: holds a run with another {telling[0]} ({changes[telling[0]]}); "
            "give a new --model_dir, or this one to go on from it"
        )
    for name, change in changes.items():
        _log.info("Differs from %s: %s: %s", folder.config_path, name, change)
    return changes


def _stored_words(folder: ModelFolder, pipeline: Pipeline, renamed: set[str]) -> Vocabularies:
    """The folder has its own copy of the words, so only files that are named anew are read."""
    options = config.model_options(pipeline).preprocess_options
    training, closed = folder.vocabularies(Vocabularies)
    vectors = functools.cache(lambda: vocabulary.WordVectors(options))
    least, known = options.minimum_frequency, training.roles | closed.roles

    def vector(word: str) -> np.ndarray | None:
        return training.vectors[training.id(word)] if training.id(word) else vectors().mean(word)

    if "vocabulary_file" in renamed:
        given = vocabulary.read(options.vocabulary_file, least, vectors().mean, {})
        if given.words != training.words or not np.array_equal(given.vectors, training.vectors):
            raise UserError(
                f"{folder}: holds another model: its words or their vectors aren't those of "
                f"{options.vocabulary_file}"
            )
    if not options.closed_vocabulary_file:
        closed = training
    elif "closed_vocabulary_file" in renamed:
        closed = vocabulary.read(options.closed_vocabulary_file, least, vector, known)
    return _checked(Vocabularies(training, closed), options)


def _checked(words: Vocabularies, options: PreprocessOptions) -> Vocabularies:
    for role in Role.OBJECT, Role.PREDICATE:
        if not words.closed.may_be(role).any():
            path = options.closed_vocabulary_file or options.vocabulary_file
            raise UserError(
                f"{path}: has no {str(role.name).lower()} among the words that are kept; "
                "add one, or give each word's role in a column"
            )
    return words
