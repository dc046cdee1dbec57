"""Runs GLAT over graphs of any sizes."""

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from wsgg.layers.dropout import Dropout
from wsgg.models.base.model import compiled
from wsgg.models.glat import node_graphs
from wsgg.models.glat.node_graphs import NodeGraphs

if TYPE_CHECKING:
    from wsgg.models.glat.model import GlatModel

_BATCH_SIZE = 32
_BATCH_NUMBERS = 2**24  # logits


class BatchedGlat:
    """Gives GLAT's logits [n, V] for each graph of n nodes, compiling only a few shapes."""

    def __init__(
        self, model: GlatModel, finish: Callable[[tf.Tensor], tf.Tensor] = tf.identity
    ) -> None:
        """`finish` is applied to each batch's logits, in the same program."""
        self.model = model

        def run(words: tf.Tensor, subjects: tf.Tensor, objects: tf.Tensor) -> tf.Tensor:
            return finish(model.encode(words, subjects, objects, Dropout()).logits)

        self._run = compiled(run, input_signature=model.batch_spec()[:3])

    def __call__(self, graphs: NodeGraphs) -> Iterator[tuple[int, np.ndarray]]:
        """Each graph's index and its nodes' results, in no order."""
        words = len(self.model.vocabulary.words)
        for size, indices in graphs.by_size(np.arange(len(graphs))):
            # The shapes don't depend on how many graphs there are, so few are compiled.
            count = node_graphs.batch_size(size, min(_BATCH_SIZE, _BATCH_NUMBERS // (size * words)))
            for start in range(0, len(indices), count):
                chosen = indices[start : start + count].tolist()
                batch = node_graphs.collate([graphs[index] for index in chosen], (count, size))
                for index, result in zip(chosen, self._run(*batch[:3]).numpy(), strict=False):
                    yield index, result[: len(graphs[index])]
