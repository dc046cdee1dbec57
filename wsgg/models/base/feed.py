"""A generator's training batches."""

import math
from collections.abc import Iterator
from typing import TYPE_CHECKING

from wsgg import config
from wsgg.data import batches
from wsgg.data.batches import Batch
from wsgg.data.reader import RecordReader
from wsgg.utils import limits
from wsgg.utils.errors import UserError

if TYPE_CHECKING:
    from wsgg.models.base.generator import GraphGenerator


class RecordFeed:
    """train_reader's records as a `Feed`. Data that can't be learnt from is refused at once."""

    unit = "images"

    def __init__(self, model: GraphGenerator, replicas: int) -> None:
        options = config.reader(model.pipeline, "train_reader")
        reader = RecordReader(options, "train_reader", any_order=True)
        self.batch_size, self._words = options.batch_size, len(model.vocabulary)
        self.summary = f"{len(reader)} images and {self._words - 1} words"
        self._share, self._seed = math.ceil(self.batch_size / replicas), config.seed(model.pipeline)
        self._text = model.text_batches(reader, self._share, training=True)
        if not self._text.sample_has_known_words:
            raise UserError(
                f"{reader.files.paths[0]}: there is nothing to learn from: no sampled record "
                "has both proposals and a text graph with a word of vocabulary_file"
            )
        sizes = batches.proposal_sizes(options.max_n_proposal)
        self._check_size(next(size for size in sizes if size >= self._text.capacity.proposals))

    def batches(self, steps: range, replicas: range) -> Iterator[list[Batch]]:
        """For each step, these replicas' shares of its batch."""
        for shares in self._text.shuffled(self._seed, steps, replicas):
            self._check_size(max(share.proposals.boxes.shape[1] for share in shares))
            yield shares

    def _check_size(self, proposals: int) -> None:
        if self._share * proposals * self._words > limits.LOGITS:
            raise UserError(
                f"config: {self._share} images a device x {proposals} proposals x {self._words} "
                f"words is over the limit of {limits.LOGITS}; lower train_reader's batch_size"
            )
