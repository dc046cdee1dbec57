"""The proposals that a trained generator grounds a text graph's entities on."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import tensorflow as tf

from wsgg.data import records
from wsgg.data.batches import UNKNOWN_SCORE, Batch, Capacity
from wsgg.data.features import Features
from wsgg.data.record_parser import BatchParser
from wsgg.data.scene_graphs import TextGraph, join_node, split_node
from wsgg.layers.dropout import Dropout
from wsgg.models.base.model import compiled
from wsgg.protos.reader_pb2 import CaptionGraphReader

if TYPE_CHECKING:
    from wsgg.models.base.generator import GraphGenerator

_CAPACITY = Capacity(images=16, proposals=1, slots=32, nodes=256, edges=256, attributes=128)


class Located(NamedTuple):
    """Where an entity is, if anywhere, and how likely that is, if the model can tell."""

    box: list[float] | None
    score: float | None = None


class Grounder:
    """Runs a model's training pass, without dropout, for its groundings alone.

    With `initial` they are those before any refinement, if the model has such.
    """

    def __init__(self, model: GraphGenerator, max_proposals: int, initial: bool = False) -> None:
        self._model, self._initial = model, initial
        options = CaptionGraphReader(
            feature_dimensions=model.feature_width,
            max_n_proposal=max_proposals,
            detections=model.reader_options.detections,
        )
        attributes = model.options.parse_attribute_in_training
        parser = BatchParser(options, _CAPACITY, model.vocabulary, attributes, model.with_label_ids)
        signature = [tf.TensorSpec([None], tf.string), tf.TensorSpec([None], tf.int64)]
        self._parse = tf.function(parser.__call__, signature, autograph=False)
        self._ground = compiled(self._proposals, input_signature=[model.batch_spec()])

    def __call__(self, queries: Sequence[tuple[Features, TextGraph]]) -> list[np.ndarray]:
        """For each image's graph, each node's proposal: -1 for none, or for an unknown name."""
        found = []
        for start in range(0, len(queries), _CAPACITY.images):
            part = queries[start : start + _CAPACITY.images]
            serialized = [_record(*query) for query in part]
            batch = self._parse(serialized, np.zeros(len(part), np.int64))
            proposals = np.where(batch.text.node_words > 0, self._ground(batch), -1)
            for (own, graph), nodes in zip(part, batch.text.slot_nodes.numpy(), strict=False):
                count = len(graph.nodes)
                found.append(proposals[nodes[:count]] if len(own.boxes) else np.full(count, -1))
        return found

    def known(self, graph: TextGraph) -> TextGraph:
        """The graph with each name that the model lacks cut to its end: "toy bear" to "bear"."""
        nodes, keeps_attributes = [], self._model.options.parse_attribute_in_training
        for name, attributes in map(split_node, graph.nodes):
            endings = (" ".join(name.split()[start:]) for start in range(len(name.split())))
            name = next(filter(self._model.vocabulary.id, endings), name)
            nodes.append(join_node(name, attributes if keeps_attributes else ()))
        return graph._replace(nodes=nodes)

    def _proposals(self, batch: Batch) -> tf.Tensor:
        tensors = self._model(batch, dropout=Dropout()).tensors
        if self._initial and "grounding_initial" in tensors:
            return tensors["grounding_initial"]
        return tensors["grounding_refined"]


def _record(found: Features, graph: TextGraph) -> bytes:
    """A query takes the way of a training record, so that its words are read alike."""
    count = len(found.boxes)
    labels, scores = found.labels or [""] * count, found.scores or [UNKNOWN_SCORE] * count
    return records.serialize(
        None, found.boxes, found.features, [graph], labels=labels, scores=scores
    )
