"""The tf.data pipelines of batches to learn from: proposals with a text graph each."""

import functools
import os
from collections.abc import Callable, Iterator

import numpy as np
import tensorflow as tf

from wsgg.data import pipelines
from wsgg.data.batches import Batch, Capacity, Proposals
from wsgg.data.reader import RecordReader
from wsgg.data.record_parser import BatchParser
from wsgg.data.scene_graphs import TextGraph, split_node
from wsgg.data.vocabulary import Vocabulary

_SAMPLE_SIZE = 512  # records
_AHEAD_BYTES = 2**23  # of batches that are being read, for each core


class TextBatches:
    """A reader's records in batches of `images`, each with one of its text graphs."""

    def __init__(
        self,
        reader: RecordReader,
        images: int,
        vocabulary: Vocabulary,
        parse_attributes: bool,
        with_label_ids: Callable[[Proposals], Proposals],
        node_boxes: bool = False,
    ) -> None:
        self.reader = reader
        sizes, self.sample_has_known_words = [], False
        sample = np.linspace(0, len(reader) - 1, min(len(reader), _SAMPLE_SIZE), dtype=int)
        rng = np.random.default_rng(0)
        for record in reader.at(sample.tolist()):
            graphs, count = record.text_graphs(), len(reader.proposals(record).boxes)
            graph = graphs[rng.integers(len(graphs))] if graphs and count else TextGraph()
            nodes = [split_node(node) if parse_attributes else (node, []) for node in graph.nodes]
            sizes.append([count, len(nodes), len(graph.edges), sum(len(a) for _, a in nodes)])
            self.sample_has_known_words |= any(vocabulary.id(name) for name, _ in nodes)
        self.capacity = Capacity.estimate(np.array(sizes), images)
        self._parse = BatchParser(
            reader.options, self.capacity, vocabulary, parse_attributes, with_label_ids, node_boxes
        )

    def shuffled(self, seed: int, steps: range, replicas: range) -> Iterator[list[Batch]]:
        """For each training step, these replicas' shares of its batch. A bad record is named."""

        def indices_of(step: int) -> list[int]:
            return next(self._order(seed, step).as_numpy_iterator())[0].tolist()

        found = iter(self.shuffled_dataset(seed, steps, replicas))
        for step in steps:
            with self.reader.naming_bad_records(
                functools.partial(indices_of, step), with_text=True
            ):
                shares = [next(found) for _ in replicas]
            yield shares

    def shuffled_dataset(self, seed: int, steps: range, replicas: range) -> tf.data.Dataset:
        """Those shares, one after another.

        A step's batch depends on the seed and the step alone, however many replicas share it.
        """
        share = self.capacity.images

        def for_each_replica(indices: tf.Tensor, places: tf.Tensor) -> tf.data.Dataset:
            each = tf.data.Dataset.range(replicas.start, replicas.stop, output_type=tf.int32)
            return each.map(lambda replica: (indices, places, replica))

        def own_share(indices: tf.Tensor, places: tf.Tensor, replica: tf.Tensor) -> Batch:
            own = slice(replica * share, (replica + 1) * share)
            seeds = tf.bitwise.bitwise_xor(places[own], pipelines.spread(seed))
            # A last replica's share can be empty, and a dataset can't batch nothing.
            wanted = tf.concat([indices[own], indices], 0)[: tf.maximum(tf.size(seeds), 1)]
            serialized = self.reader.files.at(wanted).batch(share).get_single_element()
            return self._parse(serialized[: tf.size(seeds)], seeds)

        order = self._order(seed, steps.start).take(len(steps))
        return self._ahead(order.flat_map(pipelines.as_written(for_each_replica)), own_share)

    def in_order(self) -> Iterator[Batch]:
        """Every record once. The last batch is padded."""
        found = iter(self._in_order)
        for span in self.reader.spans(self.capacity.images):
            with self.reader.naming_bad_records(functools.partial(list, span), with_text=True):
                batch = next(found)
            yield batch

    @functools.cached_property
    def _in_order(self) -> tf.data.Dataset:
        numbered = self.reader.files.in_order().enumerate().batch(self.capacity.images)
        return self._ahead(numbered, lambda places, serialized: self._parse(serialized, places))

    def _order(self, seed: int, step: int) -> tf.data.Dataset:
        """From this step on, each batch's records, and their places in the endless stream."""
        batch_size = self.reader.options.batch_size
        order = pipelines.epochs(len(self.reader), seed, step * batch_size)
        places = tf.data.Dataset.counter(step * batch_size)
        return tf.data.Dataset.zip(order, places).batch(batch_size)

    def _ahead(self, inputs: tf.data.Dataset, make: Callable[..., Batch]) -> tf.data.Dataset:
        """Makes batches in order, on TensorFlow's threads, as far ahead as the cores can use."""
        cores, options = os.cpu_count() or 1, self.reader.options
        by_memory = cores * _AHEAD_BYTES / (self.capacity.images * self.reader.files.mean_bytes)
        bounds = [n for n in (options.num_parallel_calls, options.prefetch_buffer_size) if n >= 0]
        calls = max(1, min(2 * cores, 32, max(2, int(by_memory)), *bounds))
        dataset = inputs.map(pipelines.as_written(make), calls, deterministic=True)
        return dataset.with_options(pipelines.plain_options())
