"""The proposals that a trained WSSGG model grounds a text graph's entities on."""

from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from wsgg.data import batches
from wsgg.data.batches import Batch, Capacity
from wsgg.data.scene_graphs import TextGraph, join_node, split_node
from wsgg.layers.dropout import Dropout
from wsgg.models.base.generator import TextModel
from wsgg.models.base.model import compiled

_IMAGES = 16
Query = tuple[np.ndarray, np.ndarray, TextGraph]  # an image's boxes and features, and a graph


class Grounder:
    def __init__(
        self, model: TextModel, max_proposals: int, stage: str = "grounding_refined"
    ) -> None:
        """The other stage is "grounding_initial": the attention, before the detection heads."""
        self._stage = stage
        self._model, self._most = model, max_proposals
        self._capacity = Capacity(_IMAGES, 1, 32, 256, 256, 128)
        self._ground = compiled(self._proposals, input_signature=[model.batch_spec()])

    def __call__(self, queries: Sequence[Query]) -> list[np.ndarray]:
        """For each graph, each node's proposal: -1 if there is none or its name is unknown."""
        found = []
        for start in range(0, len(queries), _IMAGES):
            part, rng = queries[start : start + _IMAGES], np.random.default_rng(0)
            parse = self._model.options.parse_attribute_in_training
            examples = [batches.make_example(*q, self._model.vocabulary, parse, rng) for q in part]
            self._capacity = self._capacity.holding(examples, self._most)
            batch = batches.collate(examples, self._capacity, self._model.feature_width)
            proposals = np.where(batch.text.node_words > 0, self._ground(batch), -1)
            for (_, _, graph), example in zip(part, examples, strict=True):
                own, proposals = np.split(proposals, [len(example.nodes)])
                found.append(own if example.nodes else np.full(len(graph.nodes), -1))
        return found

    def known(self, graph: TextGraph) -> TextGraph:
        """With a name that the model lacks cut to its last words: "toy bear" to "bear"."""
        nodes = []
        for name, attributes in map(split_node, graph.nodes):
            endings = (" ".join(name.split()[start:]) for start in range(len(name.split())))
            name = next(filter(self._model.vocabulary.id, endings), name)
            nodes.append(
                join_node(
                    name, attributes if self._model.options.parse_attribute_in_training else ()
                )
            )
        return graph._replace(nodes=nodes)

    def _proposals(self, batch: Batch) -> tf.Tensor:
        return self._model(batch, dropout=Dropout()).tensors[self._stage]
