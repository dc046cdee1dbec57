"""The improved recipe as it predicts."""

import math
from typing import TYPE_CHECKING

import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.decoding.ranking import distinct, take
from wsgg.layers.dropout import Dropout
from wsgg.models.base.pair_decoder import NamedPairs, PairDecoder
from wsgg.utils import limits

if TYPE_CHECKING:
    from wsgg.models.pairwise.model import Heads, PairwiseModel


class PairwiseDecoder(PairDecoder):
    """`PairDecoder`'s four probabilities, from the model's heads."""

    model: PairwiseModel
    folded: Heads

    def fold(self) -> Heads:
        """The heads, with the word vectors multiplied in."""
        return self.model.heads(self.other, math.inf)

    def name_log_probs(self, proposals: Proposals) -> tf.Tensor:
        """log P(word | proposal), [B, N, V]."""
        return self.model.name_proposals(self.folded, proposals, Dropout())[0]

    def predicate_logits(self, proposals: Proposals, pairs: NamedPairs) -> tf.Tensor:
        """The logits of each pair's predicate, [B, T, V]."""
        return self.folded.predicates(self._states(proposals, pairs))

    def related(self, proposals: Proposals, pairs: NamedPairs) -> tf.Tensor:
        """log P(related | pair), [B, T]."""
        return tf.math.log_sigmoid(self.folded.related(self._states(proposals, pairs))[..., 0])

    def all_related(self, proposals: Proposals, rows: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """The same for every two candidates, [B, C, C]. Those on one box share its geometry."""
        heads = self.folded
        members, places = distinct(rows, tf.shape(proposals.boxes)[1])
        boxes = take(proposals.boxes, members)
        seen = take(self.model.pair_geometry(heads, boxes[:, :, None], boxes[:, None]), places)
        states = tf.gather(seen, places, axis=2, batch_dims=1)
        states += tf.gather(heads.as_subject, words)[:, :, None]
        states += tf.gather(heads.as_object, words)[:, None]
        (kernel,), bias = heads.related
        # A sum, not a product of matrices, so that XLA never stores the states.
        return tf.math.log_sigmoid(tf.reduce_sum(tf.nn.relu(states) * kernel[:, 0], -1) + bias)

    def largest_tensor(self, proposals: int) -> int:
        """The size of an image's largest tensor: most often every two candidates' states."""
        options = self.model.options
        candidates = max(options.candidates, min(proposals, limits.CANDIDATES))
        return max(candidates**2 * options.pair_units, super().largest_tensor(proposals))

    def _states(self, proposals: Proposals, pairs: NamedPairs) -> tf.Tensor:
        heads = self.folded
        names = tf.gather(heads.as_subject, pairs.subjects)
        names += tf.gather(heads.as_object, pairs.objects)
        ends = pairs.subject_proposals, pairs.object_proposals
        return self.model.pair_state(heads, names, *(take(proposals.boxes, end) for end in ends))
