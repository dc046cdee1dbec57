"""The improved recipe as it predicts.

A triple's probability is P(subject | box) P(object | box) P(related | pair) P(predicate | pair).
"""

import math

import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.decoding.ranking import NOTHING, Detections, Triples, best, distinct, take, take_cells
from wsgg.layers import geometry
from wsgg.layers.dropout import Dropout
from wsgg.models.base_decoder import Decoded, FoldedDecoder, WordLogits
from wsgg.models.pairwise import Heads, Pairwise, pair_state

_PREDICATES = 12  # for each pair


class PairDecoder(FoldedDecoder):
    model: Pairwise

    def __call__(self, proposals: Proposals, names: tf.Tensor | None = None) -> Decoded:
        heads, options = self._weights, self.model.options
        total, size = options.relation_options.relation_max_total_size, len(self.vocabulary)
        real = tf.range(tf.shape(proposals.boxes)[1]) < proposals.counts[:, None]
        usable = real[..., None] & (tf.range(size) > 0)
        log_probs = self._names(proposals, names)
        # With given names, no proposal is left out for being one too many.
        count = (
            options.pair_options.candidates
            if names is None
            else max(total, options.pair_options.candidates)
        )
        scores, rows, words = best(tf.where(usable, log_probs, NOTHING), count)

        sums = scores[:, :, None] + scores[:, None] + self._related(proposals.boxes, rows, words)
        sums, first, second = best(
            tf.where(rows[:, :, None] != rows[:, None], sums, NOTHING), total
        )

        ends = [(take(rows, end), take(words, end)) for end in (first, second)]
        logits = heads.predicates(self._states(proposals, *ends[0], *ends[1]))
        logits = tf.where(tf.range(size) > 0, logits, NOTHING)
        likeliest, predicates = tf.math.top_k(logits, min(_PREDICATES, size))
        likeliest -= tf.reduce_logsumexp(logits, -1, keepdims=True)
        log_prob, pairs, places = best(sums[..., None] + likeliest, total)
        first, second = take(first, pairs), take(second, pairs)
        triples = Triples(
            log_prob=log_prob,
            subject_proposals=take(rows, first),
            object_proposals=take(rows, second),
            subjects=take(words, first),
            predicates=take_cells(predicates, pairs, places),
            objects=take(words, second),
            subject_scores=tf.exp(take(scores, first)),
            predicate_scores=tf.exp(take_cells(likeliest, pairs, places)),
            object_scores=tf.exp(take(scores, second)),
        )
        return Decoded(Detections(rows, words, tf.exp(scores)), triples, triples)

    def word_logits(
        self, proposals: Proposals, ranked: Triples, names: tf.Tensor | None = None
    ) -> WordLogits:
        log_probs = self._names(proposals, names)
        ends = ranked.subject_proposals, ranked.subjects, ranked.object_proposals, ranked.objects
        states = self._states(proposals, *ends)
        subjects, objects = (take(log_probs, rows) for rows in ends[::2])
        # That they are related, and that neither is background.
        rest = tf.math.log_sigmoid(self._weights.related(states)[..., 0])
        rest += sum(tf.reduce_logsumexp(each[..., 1:], -1) for each in (subjects, objects))
        return WordLogits(subjects, self._weights.predicates(states), objects, rest)

    def _related(self, boxes: tf.Tensor, rows: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """log P(related) of every two candidates [B, D]. Those on one box share its geometry."""
        heads: Heads = self._weights
        members, places = distinct(rows, tf.shape(boxes)[1])
        boxes = take(boxes, members)
        seen = take(heads.geometry(geometry.pair(boxes[:, :, None], boxes[:, None])), places)
        states = tf.gather(seen, places, axis=2, batch_dims=1)
        states += tf.gather(heads.as_subject, words)[:, :, None]
        states += tf.gather(heads.as_object, words)[:, None]
        (kernel,), bias = heads.related
        # A sum, not a product of matrices, so that XLA never stores the states.
        return tf.math.log_sigmoid(tf.reduce_sum(tf.nn.relu(states) * kernel[:, 0], -1) + bias)

    def _names(self, proposals: Proposals, given: tf.Tensor | None) -> tf.Tensor:
        if given is not None:
            return tf.one_hot(given, len(self.vocabulary), 0.0, NOTHING)
        return self.model.name_proposals(self._weights, proposals, Dropout())[0]

    def _states(
        self,
        proposals: Proposals,
        first: tf.Tensor,
        subjects: tf.Tensor,
        second: tf.Tensor,
        objects: tf.Tensor,
    ) -> tf.Tensor:
        heads: Heads = self._weights
        names = tf.gather(heads.as_subject, subjects) + tf.gather(heads.as_object, objects)
        return pair_state(heads, names, take(proposals.boxes, first), take(proposals.boxes, second))

    def _largest(self) -> int:
        options = self.model.options.pair_options
        return options.candidates**2 * options.pair_units

    def _fold(self) -> Heads:
        return self.model.heads(self._other, math.inf)
