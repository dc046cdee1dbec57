"""The improved recipe as it predicts.

A triple's probability is P(subject | box) P(object | box) P(related | pair) P(predicate | pair).
"""

import math

import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.decoding.constraint import with_more_pairs
from wsgg.decoding.ranking import NOTHING, Detections, Triples, best, distinct, take, take_cells
from wsgg.layers.dropout import Dropout
from wsgg.models.base.decoder import Decoded, FoldedDecoder, WordLogits
from wsgg.models.pairwise import geometry
from wsgg.models.pairwise.model import Heads, Pairwise, pair_state
from wsgg.utils import limits

_PREDICATES = 12  # for each pair


class PairDecoder(FoldedDecoder):
    model: Pairwise

    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = False
    ) -> Decoded:
        heads, options = self._weights, self.model.options
        total, size = options.relation_options.relation_max_total_size, len(self.vocabulary)
        real = tf.range(tf.shape(proposals.boxes)[1]) < proposals.counts[:, None]
        log_probs, count = self._names(proposals), options.pair_options.candidates
        if names is None:
            usable = real[..., None] & self.is_object
            scores, rows, words = best(tf.where(usable, log_probs, NOTHING), count)
        else:
            own, scores = self.one_name_each(log_probs, names)
            scores = tf.where(real, scores, NOTHING)
            scores, rows = tf.math.top_k(scores, tf.minimum(tf.shape(own)[1], limits.CANDIDATES))
            words = take(own, rows)

        sums = scores[:, :, None] + scores[:, None] + self._related(proposals.boxes, rows, words)
        sums, first, second = best(
            tf.where(rows[:, :, None] != rows[:, None], sums, NOTHING), total
        )

        ends = [(take(rows, end), take(words, end)) for end in (first, second)]
        logits = heads.predicates(self._states(proposals, *ends[0], *ends[1]))
        logits = tf.where(self.is_predicate, logits, NOTHING)
        likeliest, predicates = tf.math.top_k(logits, 1 if constrained else min(_PREDICATES, size))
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

    def listed(self, proposals: Proposals, names: tf.Tensor | None = None) -> Triples:
        if not self.model.options.pair_options.list_more_pairs:
            return self(proposals, names).final
        return with_more_pairs(*(each.final for each in self.both(proposals, names)))

    def word_logits(
        self, proposals: Proposals, ranked: Triples, names: tf.Tensor | None = None
    ) -> WordLogits:
        log_probs = self._names(proposals)
        if names is not None:
            given = tf.one_hot(names, len(self.vocabulary), 0.0, NOTHING)
            log_probs = tf.where(names[..., None] > 0, given, log_probs)
        ends = ranked.subject_proposals, ranked.subjects, ranked.object_proposals, ranked.objects
        states = self._states(proposals, *ends)
        subjects, objects = (take(log_probs, rows) for rows in ends[::2])
        # That they are related, and that neither is background.
        rest = tf.math.log_sigmoid(self._weights.related(states)[..., 0])
        for each, words in (subjects, ranked.subjects), (objects, ranked.objects):
            counted = self.is_object | (tf.range(each.shape[2]) == words[..., None])
            rest += tf.reduce_logsumexp(tf.where(counted, each, NOTHING), -1)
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

    def _names(self, proposals: Proposals) -> tf.Tensor:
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

    def _largest(self, proposals: int) -> int:
        options = self.model.options.pair_options
        candidates = max(options.candidates, min(proposals, limits.CANDIDATES))
        total = self.model.options.relation_options.relation_max_total_size
        return max(candidates**2 * options.pair_units, total**2 if options.list_more_pairs else 0)

    def _fold(self) -> Heads:
        return self.model.heads(self._other, math.inf)
