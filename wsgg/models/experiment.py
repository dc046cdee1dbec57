"""Joins the config that a command was given with what its model folder already holds.

A config is settled here, once. Nothing changes an experiment's config afterwards.
"""

import copy
import logging
import pathlib
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from wsgg import config
from wsgg.config import checks, paths
from wsgg.data import extractors
from wsgg.data.vocabulary import Vocabularies
from wsgg.data.word_files import WordFiles
from wsgg.models import registry
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.storage.folder import ModelFolder
from wsgg.utils.errors import UserError

if TYPE_CHECKING:
    from wsgg.models.base.decoder import Decoding
    from wsgg.models.base.model import BaseModel

_log = logging.getLogger(__name__)
_CLOSED = "model.preprocess_options.closed_vocabulary_file"


class Request(NamedTuple):
    """What a command's flags ask for. Making one needs no TensorFlow, so a mistake costs little."""

    folder: ModelFolder
    pipeline: Pipeline
    is_folder_named: bool  # by --model_dir, and not only after the config
    given: frozenset[str]  # the settings that don't come from the folder, by their dotted names


class Experiment(NamedTuple):
    """A model's settled config and words, and the folder that has or will have its checkpoints."""

    folder: ModelFolder
    pipeline: Pipeline
    words: Vocabularies
    model_class: type[BaseModel]

    def with_word_files(self, files: WordFiles) -> Experiment:
        """The same, predicting the words of those files that are given."""
        if not files.listed():
            return self
        words = self.model_class.with_word_files(self.pipeline, self.words, files)
        return self._replace(words=words)

    def new_model(self) -> Any:
        """The model with initial weights, which come from the config's seed."""
        import keras

        keras.utils.set_random_seed(config.seed(self.pipeline))
        return self.model_class(self.pipeline, self.words)

    def trained_model(self, which: str | None = None) -> Any:
        """The model with the weights of a checkpoint: see `ModelFolder.load`."""
        checkpoint = self.folder.load(which)
        model = self.model_class(self.pipeline, self.words)
        checkpoint.restore(model.named_weights(), self.folder)
        return model


def load(
    pipeline_proto: str | None = None,
    model_dir: str | None = None,
    overrides: Sequence[str] = (),
    closed_vocabulary_file: str | None = None,
    kind: str | None = None,
) -> Experiment:
    """The experiment of these flags: `request`, then `settle`. It writes nothing."""
    return settle(request(pipeline_proto, model_dir, overrides, closed_vocabulary_file), kind)


def load_decoding(glat_dir: str | None, graph_constraint: bool = False) -> Decoding:
    """What the flags of these names ask of a generator's output."""
    from wsgg.models.base.decoder import Decoding

    corrector = load(None, glat_dir, kind=registry.CORRECTOR).trained_model() if glat_dir else None
    return Decoding(corrector.fused_with if corrector else None, graph_constraint)


def request(
    pipeline_proto: str | None,
    model_dir: str | None,
    overrides: Sequence[str] = (),
    closed_vocabulary_file: str | None = None,
    testing_input_pattern: str | None = None,
) -> Request:
    """Reads the config, which without `pipeline_proto` is the folder's, and checks its numbers."""
    if not (pipeline_proto or model_dir):
        raise UserError("--pipeline_proto or --model_dir is required")
    folder = ModelFolder(model_dir or f"logs/{pathlib.PurePath(str(pipeline_proto)).stem}")
    if not (pipeline_proto or folder.config_path.exists()):
        raise UserError(f"{folder}: isn't a model folder: it has no {folder.config_path.name}")
    pipeline = config.override(config.load(pipeline_proto or folder.config_path), overrides)
    checks.check(pipeline)
    given = set(dict(config.settings(pipeline))) if pipeline_proto else set()
    if closed_vocabulary_file:
        words = getattr(config.model_options(pipeline), "preprocess_options", None)
        if words is None:
            name = config.model_name(pipeline)
            raise UserError(f"--closed_vocabulary_file isn't for {name}, which has no word files")
        words.closed_vocabulary_file = paths.absolute(closed_vocabulary_file)
        given.add(_CLOSED)
    if testing_input_pattern:  # It takes the kind and the settings of the config's last reader.
        readers = (getattr(pipeline, name) for name in reversed(config.READERS))
        pipeline.test_reader.CopyFrom(next(each for each in readers if each.ListFields()))
        pattern = paths.absolute(testing_input_pattern)
        config.reader(pipeline, "test_reader").input_pattern[:] = [pattern]
    return Request(folder, pipeline, bool(model_dir), frozenset(given))


def settle(asked: Request, kind: str | None = None) -> Experiment:
    """Fills in what the config leaves to the records or to the folder, and reads the words.

    The given config wins over the folder's, and each difference is reported. A model that isn't of
    the `kind`, one of the registry's, is refused.
    """
    folder, pipeline = asked.folder, copy.deepcopy(asked.pipeline)
    model_class = registry.MODELS.get(config.model_name(pipeline))
    if kind not in (None, model_class.kind):
        raise UserError(f"{folder}: is a {model_class.kind}, and a {kind} is needed")
    model_class.check(pipeline)
    _share_reader_settings(pipeline, pipeline)
    if not folder.has_model():
        return Experiment(folder, pipeline, model_class.set_up(pipeline), model_class)

    stored = config.load(folder.config_path)
    if (name := config.model_name(stored)) != config.model_name(pipeline):
        raise UserError(f"{folder}: holds a {name} model; give a new --model_dir")
    extractors.check(config.extractor(pipeline), config.extractor(stored), "the config")
    _share_reader_settings(stored, pipeline)
    changes = config.differences(stored, pipeline)
    if not asked.is_folder_named:
        _check_same_run(folder, changes, model_class.prediction_settings)
    for name, change in changes.items():
        _log.info("Differs from %s: %s: %s", folder.config_path, name, change)
    words = model_class.reuse_words(pipeline, folder, asked.given | set(changes))
    return Experiment(folder, pipeline, words, model_class)


def _share_reader_settings(source: Pipeline, pipeline: Pipeline) -> None:
    """Gives all of a config's readers the source's extractor, and its `detections` if unset."""
    stated = [r.detections for r in config.record_readers(source) if r.HasField("detections")]
    for reader in config.record_readers(pipeline):
        if extractor := config.extractor(source):
            reader.extractor = extractor
        if stated and (source is pipeline or not reader.HasField("detections")):
            reader.detections = stated[0]


def _check_same_run(
    folder: ModelFolder, changes: dict[str, str], harmless: tuple[str, ...]
) -> None:
    """Configs in different folders can share a name, and so a default model folder."""
    for name, change in changes.items():
        if name.startswith(("model.", "train_reader.", "seed")) and not name.endswith(harmless):
            raise UserError(
                f"{folder}: holds a run with another {name} ({change}); "
                "give a new --model_dir, or this one to go on from it"
            )
