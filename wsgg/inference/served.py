"""A model folder, a .keras file or an export, made ready to predict."""

import functools
import threading
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.data.vocabulary import Vocabulary
from wsgg.models.base.decoder import BaseDecoder
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.serving import saved_model
from wsgg.serving.signatures import Signatures, Tensors
from wsgg.storage import migrations
from wsgg.utils.errors import UserError
from wsgg.utils.remote import AnyPath


class Served(NamedTuple):
    """The functions of `Signatures`, wherever they come from, and what their inputs must be."""

    serve: Callable[..., Tensors]
    serve_named: Callable[..., Tensors] | None
    vocabulary: Vocabulary  # the words that it predicts
    reads: CaptionGraphReader  # its feature_dimensions, max_n_proposal, extractor and detections
    decoder: BaseDecoder | None = None  # An export has none.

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
    signatures = Signatures(decoder)
    serve, named = _traced_once(signatures.serve), _traced_once(signatures.serve_named)
    return Served(serve, named, decoder.vocabulary, decoder.model.reader_options, decoder)


def from_export(path: AnyPath) -> Served:
    """An export of this or of any earlier release."""
    loaded, description = saved_model.load(path)
    return Served(
        lambda *inputs: loaded.serve(*inputs),  # This keeps `loaded`, and so its weights, alive.
        migrations.serve_named(loaded, description.format),
        Vocabulary(["", *description.vocabulary]),
        CaptionGraphReader(
            feature_dimensions=description.feature_dimensions,
            max_n_proposal=description.max_n_proposal,
            extractor=description.extractor,
            detections=description.detections,
        ),
    )


def _traced_once(function: Any) -> Callable[..., Tensors]:
    """Traced at its first call, and by only one of the threads that make it."""
    lock, concrete = threading.Lock(), functools.cache(function.get_concrete_function)

    def call(*inputs: tf.Tensor) -> Tensors:
        with lock:
            traced = concrete()
        return traced(*inputs)

    return call
