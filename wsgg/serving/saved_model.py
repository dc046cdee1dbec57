"""Writing and opening exports."""

import functools
import json
import pathlib
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from wsgg import config
from wsgg.data.vocabulary import Vocabulary
from wsgg.models.base.decoder import BaseDecoder
from wsgg.models.experiment import PLAIN, Decoding, Experiment
from wsgg.models.loading import trained_decoder
from wsgg.serving.signatures import Outputs, Signatures
from wsgg.utils import files, runtime
from wsgg.utils.errors import UserError

FORMAT = 1
_DESCRIPTION = "assets.extra/wsgg.json"
_CONTENTS = ("saved_model.pb", "fingerprint.pb", "variables/variables.*", _DESCRIPTION)


class Served(NamedTuple):
    """A model folder or an export, ready to predict."""

    serve: Callable[..., Outputs]  # takes the three tensors of `Proposals`
    serve_named: Callable[..., Outputs] | None  # and names too; an export of wsgg 0.2 has none
    vocabulary: Vocabulary
    feature_dimensions: int
    max_n_proposal: int
    extractor: str
    detections: bool
    decoder: BaseDecoder | None = None  # of a model folder


def from_folder(
    experiment: Experiment, checkpoint: str | None, decoding: Decoding = PLAIN
) -> Served:
    reader = config.serving_reader(experiment.pipeline)
    decoder = trained_decoder(experiment, checkpoint, decoding)
    signatures = Signatures(decoder, reader.max_n_proposal)
    return Served(
        _traced_once(signatures.serve_joined),
        _traced_once(signatures.serve_named),
        decoder.vocabulary,
        reader.feature_dimensions,
        reader.max_n_proposal,
        reader.extractor,
        reader.detections,
        decoder,
    )


def from_export(path: pathlib.Path) -> Served:
    if not (path / _DESCRIPTION).is_file():
        raise UserError(f"{path}: isn't an export of wsgg: it has no {_DESCRIPTION}")
    runtime.use_full_float32()
    try:
        description = json.loads(files.read_text(path / _DESCRIPTION, "export's description"))
        if description["format"] > FORMAT:
            raise UserError(f"{path}: is from a later wsgg; upgrade to read it")
        loaded, detected = tf.saved_model.load(str(path)), description.get("detections", False)

        def serve(*proposals: tf.Tensor) -> Outputs:
            return (loaded.serve_joined if detected else loaded.serve)(*proposals)

        sizes = description["feature_dimensions"], description["max_n_proposal"]
        named = (
            (lambda *given: loaded.serve_named(*given)) if hasattr(loaded, "serve_named") else None
        )
        words = Vocabulary(["", *description["vocabulary"]], np.zeros(0))
        return Served(serve, named, words, *sizes, description.get("extractor", ""), detected)
    except (tf.errors.OpError, OSError, ValueError, KeyError, IndexError) as error:
        raise UserError(f"{path}: the export is damaged: {error}") from error


def export(
    experiment: Experiment,
    path: pathlib.Path,
    checkpoint: str | None,
    jit_compile: bool = True,
    decoding: Decoding = PLAIN,
) -> None:
    """An earlier export at `path` is replaced. Anything else there is refused."""
    _check_replaceable(path)
    reader = config.serving_reader(experiment.pipeline)
    decoder = trained_decoder(experiment, checkpoint, decoding)
    module = Signatures(decoder, reader.max_n_proposal, jit_compile)
    description = {
        "format": FORMAT,
        "feature_dimensions": reader.feature_dimensions,
        "max_n_proposal": reader.max_n_proposal,
        "vocabulary": decoder.vocabulary.words[1:],
        "extractor": reader.extractor,
        "detections": reader.detections,
        "fused": bool(decoding.glat),
    }
    signatures = {"serving_default": module.serve, "serving_examples": module.serve_examples}
    with files.atomic_folder(path, "saved_model.pb") as partial:
        try:
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(module, str(partial), signatures, options)
        except tf.errors.OpError as error:
            raise OSError(error.message.rpartition("; ")[2]) from error
        files.write_text(partial / _DESCRIPTION, json.dumps(description, indent=1))


def _traced_once(function: Any) -> Callable[..., Outputs]:
    """Traced at its first call, and by only one of the threads that make it."""
    lock, concrete = threading.Lock(), functools.cache(function.get_concrete_function)

    def call(*inputs: tf.Tensor) -> Outputs:
        with lock:
            traced = concrete()
        return traced(*inputs)

    return call


def _check_replaceable(path: pathlib.Path) -> None:
    if path.is_file():
        raise UserError(f"{path}: is a file, not a folder")
    ours = {file for pattern in _CONTENTS for file in path.glob(pattern)}
    ours |= {path / folder for folder in ("assets", "assets.extra", "variables")}
    entries = files.contents(path) if path.exists() else []
    # One that was killed while it was being replaced may lack its description.
    is_export = (path / _DESCRIPTION).exists() or any(path.glob(f"{files.PARTIAL}old"))
    for file in [*entries, *(inner for entry in entries for inner in entry.rglob("*"))]:
        if file not in ours or not is_export:
            raise UserError(
                f"{path}: holds something other than an export of wsgg "
                f"({file.relative_to(path)}); give a new or an empty folder"
            )
