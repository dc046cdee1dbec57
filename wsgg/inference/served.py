"""A model folder, a .keras file or an export, made ready to predict."""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.data.vocabulary import Vocabulary
from wsgg.data.word_files import WordFiles
from wsgg.models import experiment
from wsgg.models.base.decoder import BaseDecoder, Decoding
from wsgg.models.base.generator import GraphGenerator
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.serving import saved_model
from wsgg.serving.signatures import Signatures, Tensors, chained
from wsgg.storage import migrations
from wsgg.utils.errors import UserError
from wsgg.utils.remote import AnyPath

Serve = Callable[..., Tensors]
_REPAYS_COMPILING = 300  # images, each of which it saves about a hundredth of a second


class Served(NamedTuple):
    """The functions of `Signatures`, wherever they come from, and what their inputs must be."""

    serve: Serve
    serve_named: Serve | None
    uncompiled: tuple[Serve, Serve | None]  # the same two, which start seconds sooner
    vocabulary: Vocabulary  # the words that it predicts
    reads: CaptionGraphReader  # its feature_dimensions, max_n_proposal, extractor and detections
    generator: Callable[[], GraphGenerator]  # opens the model itself, which only some exports hold

    def for_photos(self, count: int) -> Served:
        """The form that is done soonest with so many photos, one at a time."""
        if count >= _REPAYS_COMPILING:
            return self
        return self._replace(serve=self.uncompiled[0], serve_named=self.uncompiled[1])

    def __call__(self, proposals: Proposals, names: np.ndarray | None = None) -> Tensors:
        """The SavedModel's outputs for a batch. `names` are as a decoder takes them."""
        inputs = map(tf.convert_to_tensor, proposals if self.reads.detections else proposals[:3])
        if names is None:
            return self.serve(*inputs)
        if not self.serve_named:
            raise UserError(
                "this export can't do SGCls or PredCls: export it again, or use its folder"
            )
        return self.serve_named(tf.constant(names), *inputs)


def from_decoder(decoder: BaseDecoder) -> Served:
    """A model that is in memory. It predicts through the very functions that an export has."""
    reads, functions = decoder.model.reader_options, _functions(Signatures(decoder))
    return Served(*functions, decoder.vocabulary, reads, lambda: decoder.model)


def from_export(path: AnyPath, files: WordFiles | None = None) -> Served:
    """An export of this or of any earlier release, predicting its own words or those of `files`."""
    loaded, description = saved_model.load(path)

    @functools.cache
    def generator() -> GraphGenerator:
        if not (path / saved_model.MODEL).exists():
            raise UserError(
                f"{path}: only predicts its own words; to ground or to change them, it "
                "needs a model folder, or an export of an open-vocabulary model"
            )
        run = experiment.load(None, str(path / saved_model.MODEL))
        return run.with_word_files(files or WordFiles()).trained_model()

    if files and files.listed():
        if description.fused:
            raise UserError(f"{path}: is fused with GLAT; for other words, use the two folders")
        return from_decoder(generator().decoder(Decoding(None, description.constrained)))
    if hasattr(loaded, "plain"):
        functions = _functions(loaded)
    else:
        whole = migrations.functions(loaded, description.format)
        functions = *whole, whole
    return Served(
        *functions,
        Vocabulary(["", *description.vocabulary]),
        CaptionGraphReader(
            feature_dimensions=description.feature_dimensions,
            max_n_proposal=description.max_n_proposal,
            extractor=description.extractor,
            detections=description.detections,
        ),
        generator,
    )


def _functions(signatures: Any) -> tuple[Serve, Serve | None, tuple[Serve, Serve | None]]:
    """`serve` and `serve_named` with XLA, whether or not an export asks for it, and without."""
    lock = threading.Lock()

    @functools.cache
    def traced(name: str, jit_compile: bool) -> Serve:
        return chained(getattr(signatures, name), jit_compile).get_concrete_function()

    def serving(name: str, jit_compile: bool) -> Serve:
        def call(*inputs: tf.Tensor) -> Tensors:
            with lock:  # It is traced at its first call, by only one of the threads that make it.
                function = traced(name, jit_compile)
            return function(*inputs)

        return call

    uncompiled = serving("plain", False), serving("named", False)
    return serving("plain", True), serving("named", True), uncompiled
