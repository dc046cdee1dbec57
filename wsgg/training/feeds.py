"""Training batches. Each depends on the seed and the step alone, however devices share it."""

import functools
import math
from collections.abc import Iterator

import numpy as np
import tensorflow as tf

from wsgg import config
from wsgg.data.batches import Batch
from wsgg.data.reader import Reader, TextBatches
from wsgg.data.records import EXTRACTOR
from wsgg.models.experiment import Experiment
from wsgg.models.glat import graphs as glat_data
from wsgg.models.glat import node_graphs
from wsgg.models.glat.node_graphs import NodeBatch, NodeGraphs
from wsgg.utils import limits
from wsgg.utils.errors import UserError
from wsgg.utils.threads import map_ahead


class RecordFeed:
    """For WSSGG."""

    unit = "images"

    def __init__(self, experiment: Experiment, replicas: int) -> None:
        pipeline, words = experiment.pipeline, experiment.vocabularies.training
        self._reader = Reader(config.reader(pipeline, "train_reader"), "train_reader")
        config.set_extractor(
            pipeline, config.extractor(pipeline) or self._reader.record(0).text(EXTRACTOR)
        )
        self.batch_size, self._words = self._reader.options.batch_size, len(words)
        self.summary = f"{len(self._reader)} images and {len(words) - 1} words"
        self._share = math.ceil(self.batch_size / replicas)
        parse = config.model_options(pipeline).parse_attribute_in_training
        self._text = TextBatches(self._reader, words, parse, self._share, config.seed(pipeline))
        if not self._text.sample_has_known_words:
            raise UserError(
                f"{self._reader.files.paths[0]}: there is nothing to learn from: no sampled record "
                "has both proposals and a text graph with a word of vocabulary_file"
            )
        self._check_size(self._text.capacity.proposals)

    def batches(self, steps: range, replicas: range) -> Iterator[list[Batch]]:
        """For each step, these replicas' shares of its batch."""

        def read(step: int) -> list[Batch]:
            positions = range(step * self.batch_size, (step + 1) * self.batch_size)
            shares = (positions[replica * self._share :][: self._share] for replica in replicas)
            batches = [self._text.shuffled(share) for share in shares]
            self._check_size(max(batch.proposals.boxes.shape[1] for batch in batches))
            return tf.nest.map_structure(tf.constant, batches)

        return self._reader.prefetch(read, steps, self._share * len(replicas))

    def _check_size(self, proposals: int) -> None:
        if self._share * proposals * self._words > limits.LOGITS:
            raise UserError(
                f"config: {self._share} images a device x {proposals} proposals x {self._words} "
                f"words is over the limit of {limits.LOGITS}; lower train_reader's batch_size"
            )


class GraphFeed:
    """For GLAT: graphs of about one size, with nodes masked at random."""

    unit = "graphs"

    def __init__(self, experiment: Experiment, replicas: int) -> None:
        pipeline = experiment.pipeline
        self._options, self._seed = config.glat_options(pipeline), config.seed(pipeline)
        self._graphs: NodeGraphs = glat_data.load(experiment, "train_reader")
        self._replicas = replicas
        self.batch_size = config.graph_reader(pipeline, "train_reader").batch_size
        words = len(experiment.node_words.words)
        self.summary = f"{len(self._graphs)} graphs and {words - node_graphs.FIRST_WORD} words"
        self._word_weights = glat_data.word_weights(self._graphs, experiment)
        self._plan = functools.lru_cache(maxsize=2)(self._shuffle)
        self._steps = len(self._plan(0))  # in every epoch

    def batches(self, steps: range, replicas: range) -> Iterator[list[NodeBatch]]:
        return map_ahead(functools.partial(self._read, replicas=replicas), steps, 4, 1)

    def _shuffle(self, epoch: int) -> list[tuple[int, int, np.ndarray]]:
        """An epoch's batches: B, N, and up to B graphs."""
        rng = np.random.default_rng([self._seed, 0, epoch])
        batches = []
        for size, members in self._graphs.by_size(rng.permutation(len(self._graphs))):
            count = node_graphs.batch_size(size, min(self.batch_size, len(members)))
            batches += [
                (count, size, members[n : n + count]) for n in range(0, len(members), count)
            ]
        return [batches[place] for place in rng.permutation(len(batches))]

    def _read(self, step: int, replicas: range) -> list[NodeBatch]:
        count, size, indices = self._plan(step // self._steps)[step % self._steps]
        share = math.ceil(count / self._replicas)
        draws = np.random.default_rng([self._seed, 1, step]).random((count, size))
        graphs = [
            node_graphs.masked(graph, row[: len(graph)] < self._options.mask_probability)
            for graph, row in zip(map(self._graphs.__getitem__, indices), draws, strict=False)
        ]
        batches = []
        for replica in replicas:
            batch = node_graphs.collate(graphs[replica * share :][:share], (share, size))
            is_shown = batch.words >= node_graphs.FIRST_WORD
            weights = np.where(is_shown, self._options.unmasked_weight, 1.0)
            weights *= self._word_weights[batch.targets]
            batches.append(batch._replace(weights=weights.astype(np.float32)))
        return tf.nest.map_structure(tf.constant, batches)
