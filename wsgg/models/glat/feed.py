"""GLAT's training batches: graphs of about one size, with nodes masked at random."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from wsgg import config
from wsgg.data import pipelines
from wsgg.models.glat import node_graphs, targets
from wsgg.models.glat.node_graphs import ENTITY_MASK, FIRST_WORD, PREDICATE_MASK, NodeBatch

if TYPE_CHECKING:
    from wsgg.models.glat.model import GlatModel


class GraphFeed:
    """train_reader's graphs as a `Feed`. They are held in memory, at 16 bytes a node."""

    unit = "graphs"

    def __init__(self, model: GlatModel, replicas: int) -> None:
        self._options, self._seed = model.options, config.seed(model.pipeline)
        self._replicas = replicas
        graphs = targets.load(model, "train_reader")
        self.batch_size = config.reader(model.pipeline, "train_reader").batch_size
        self.summary = f"{len(graphs)} graphs and {len(model.vocabulary.words) - FIRST_WORD} words"
        self._word_weights = tf.constant(targets.word_weights(graphs, model), tf.float32)
        self._nodes, self._offsets = tf.constant(graphs.nodes), tf.constant(graphs.offsets)

        # With the graphs sorted by padded size, an epoch's batches always lie in the same places.
        padded, plan, first = np.zeros(len(graphs), np.int64), [], 0
        for size, members in graphs.by_size(np.arange(len(graphs))):
            padded[members], end = size, first + len(members)
            count = node_graphs.batch_size(size, min(self.batch_size, len(members)))
            plan += [(n, min(n + count, end), count, size) for n in range(first, end, count)]
            first = end
        self._padded, self._plan = tf.constant(padded), tf.constant(plan)

    def batches(self, steps: range, replicas: range) -> Iterator[list[NodeBatch]]:
        """For each step, these replicas' shares of its batch."""

        def shares(step: tf.Tensor, planned: tuple) -> tuple[NodeBatch, ...]:
            indices, count, size = planned
            draws = tf.random.stateless_uniform([count, size], [self._seed, step], alg="philox")
            share = (count + self._replicas - 1) // self._replicas
            spans = (slice(replica * share, (replica + 1) * share) for replica in replicas)
            return tuple(self._batch(indices[own], draws[own], share) for own in spans)

        epoch, place = divmod(steps.start, len(self._plan))
        planned = tf.data.Dataset.counter(epoch).flat_map(pipelines.as_written(self._epoch))
        numbered = planned.skip(place).take(len(steps)).enumerate(steps.start)
        dataset = numbered.map(pipelines.as_written(shares)).prefetch(2)
        return map(list, dataset.with_options(pipelines.plain_options()))

    def _epoch(self, epoch: tf.Tensor) -> tf.data.Dataset:
        """An epoch's batches: each one's graphs, its B and its N."""
        count = len(self._padded)
        ranks = tf.cast(pipelines.permutation(count, self._seed, 2 * epoch), tf.int64)
        order = tf.argsort(self._padded * count + ranks)
        turns = pipelines.permutation(len(self._plan), self._seed, 2 * epoch + 1)
        rows = tf.data.Dataset.from_tensor_slices(
            tuple(tf.unstack(tf.gather(self._plan, turns), 4, 1))
        )
        return rows.map(lambda start, end, count, size: (order[start:end], count, size))

    def _batch(self, indices: tf.Tensor, draws: tf.Tensor, count: tf.Tensor) -> NodeBatch:
        """These graphs, padded to `count`, with a draw for each node that decides its masking."""
        more = [[0, count - tf.size(indices)]]
        starts, ends = (tf.pad(tf.gather(self._offsets, indices + n), more) for n in (0, 1))
        rows = starts[:, None] + tf.range(tf.shape(draws, tf.int64)[1])
        is_real = rows < ends[:, None]
        nodes = tf.gather(self._nodes, tf.where(is_real, rows, 0))
        nodes = tf.where(is_real[..., None], nodes, node_graphs.PADDING)
        words, subjects, objects, wanted = tf.unstack(nodes, 4, -1)

        is_hidden = is_real & (
            tf.pad(draws[: tf.size(indices)], [*more, [0, 0]]) < self._options.mask_probability
        )
        words = tf.where(is_hidden, tf.where(subjects < 0, ENTITY_MASK, PREDICATE_MASK), words)
        weights = tf.where(words >= FIRST_WORD, self._options.unmasked_weight, 1.0)
        return NodeBatch(
            words, subjects, objects, wanted, weights * tf.gather(self._word_weights, wanted)
        )
