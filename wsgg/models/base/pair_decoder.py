"""Decoding for any model that names each box, and then relates two named boxes at a time."""

import abc
import copy
from collections.abc import Callable
from typing import NamedTuple, Self

import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.decoding.constraint import with_more_pairs
from wsgg.decoding.ranking import NOTHING, Detections, Triples, best, take, take_cells
from wsgg.models.base.decoder import Decoded, ModelDecoder, WordLogits
from wsgg.utils import limits

_PREDICATES = 12  # for each pair


class NamedPairs(NamedTuple):
    """T pairs of named boxes in each image. Each is int32 [B, T]."""

    subject_proposals: tf.Tensor
    subjects: tf.Tensor  # word ids
    object_proposals: tf.Tensor
    objects: tf.Tensor


class PairDecoder(ModelDecoder):
    """Ranks triples by P(subject | box) P(object | box) P(related | pair) P(predicate | pair).

    A subclass has `name_log_probs` and `predicate_logits`. If its model can tell which pairs are
    related at all, it has the two `related` methods too.
    """

    _adviser: Callable[[NamedPairs, tf.Tensor], tf.Tensor] | None = None

    def advised_by(self, adviser: Callable[[NamedPairs, tf.Tensor], tf.Tensor]) -> Self:
        """A twin in which the `adviser` changes the log probabilities of pairs' predicates."""
        twin = copy.copy(self)
        twin._adviser = adviser
        return twin

    def advised(self, pairs: NamedPairs, log_probs: tf.Tensor) -> tf.Tensor:
        """Predicates' log probabilities [B, T, V], after any advice."""
        return self._adviser(pairs, log_probs) if self._adviser else log_probs

    @abc.abstractmethod
    def name_log_probs(self, proposals: Proposals) -> tf.Tensor:
        """log P(word | proposal), [B, N, V]. Word 0 is the background."""

    @abc.abstractmethod
    def predicate_logits(self, proposals: Proposals, pairs: NamedPairs) -> tf.Tensor:
        """The logits of each pair's predicate, [B, T, V]."""

    def predicate_log_probs(self, proposals: Proposals, pairs: NamedPairs) -> tf.Tensor:
        """log P(predicate | pair), [B, T, V]: a softmax over the words that may be one."""
        logits = tf.where(self.is_predicate, self.predicate_logits(proposals, pairs), NOTHING)
        return logits - tf.reduce_logsumexp(logits, -1, keepdims=True)

    def related(self, proposals: Proposals, pairs: NamedPairs) -> tf.Tensor | float:
        """log P(related | pair), [B, T]."""
        return 0.0

    def all_related(
        self, proposals: Proposals, rows: tf.Tensor, words: tf.Tensor
    ) -> tf.Tensor | float:
        """The same for every two candidates, given as proposals and words [B, C]: [B, C, C]."""
        return 0.0

    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = False
    ) -> Decoded:
        """Finds the likeliest pairs of named boxes, and then the likeliest triples on those."""
        total = self.model.options.relation_max_total_size
        scores, rows, words = self.candidates(proposals, names)
        sums = scores[:, :, None] + scores[:, None] + self.all_related(proposals, rows, words)
        sums = tf.where(rows[:, :, None] != rows[:, None], sums, NOTHING)
        sums, first, second = best(sums, total)

        pairs = NamedPairs(*(take(of, end) for end in (first, second) for of in (rows, words)))
        per_pair = 1 if constrained else min(_PREDICATES, len(self.vocabulary))
        log_probs = self.advised(pairs, self.predicate_log_probs(proposals, pairs))
        likeliest, predicates = tf.math.top_k(log_probs, per_pair)
        log_prob, chosen, places = best(sums[..., None] + likeliest, total)
        first, second = take(first, chosen), take(second, chosen)
        triples = Triples(
            log_prob=log_prob,
            subject_proposals=take(rows, first),
            object_proposals=take(rows, second),
            subjects=take(words, first),
            predicates=take_cells(predicates, chosen, places),
            objects=take(words, second),
            subject_scores=tf.exp(take(scores, first)),
            predicate_scores=tf.exp(take_cells(likeliest, chosen, places)),
            object_scores=tf.exp(take(scores, second)),
        )
        return Decoded(Detections(rows, words, tf.exp(scores)), triples, triples)

    def listed(self, proposals: Proposals, names: tf.Tensor | None = None) -> Triples:
        """The best triples and, with list_more_pairs, then each further pair's best."""
        if not self.model.options.list_more_pairs:
            return self(proposals, names).final
        return with_more_pairs(*(each.final for each in self.both(proposals, names)))

    def word_logits(
        self, proposals: Proposals, ranked: Triples, names: tf.Tensor | None = None
    ) -> WordLogits:
        """Its `rest` is that the two are related, and that neither is background."""
        log_probs = self.name_log_probs(proposals)
        if names is not None:
            given = tf.one_hot(names, len(self.vocabulary), 0.0, NOTHING)
            log_probs = tf.where(names[..., None] > 0, given, log_probs)
        pairs = NamedPairs(*(getattr(ranked, field) for field in NamedPairs._fields))
        subjects = take(log_probs, pairs.subject_proposals)
        objects = take(log_probs, pairs.object_proposals)
        rest = self.related(proposals, pairs)
        for each, words in (subjects, ranked.subjects), (objects, ranked.objects):
            counted = self.is_object | (tf.range(each.shape[2]) == words[..., None])
            rest += tf.reduce_logsumexp(tf.where(counted, each, NOTHING), -1)
        return WordLogits(subjects, self.predicate_logits(proposals, pairs), objects, rest)

    def largest_tensor(self, proposals: int) -> int:
        """The size of an image's predicate logits, or of the comparison of its two lists."""
        total = self.model.options.relation_max_total_size
        return total * max(len(self.vocabulary), total)

    def candidates(
        self, proposals: Proposals, names: tf.Tensor | None
    ) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
        """The named boxes to pair up: their log probabilities, proposals and words, each [B, C]."""
        log_probs = self.name_log_probs(proposals)
        if names is None:
            usable = proposals.real()[..., None] & self.is_object
            return best(tf.where(usable, log_probs, NOTHING), self.model.options.candidates)
        words, scores = self.one_name_each(log_probs, names)
        scores = tf.where(proposals.real(), scores, NOTHING)
        scores, rows = tf.math.top_k(scores, tf.minimum(tf.shape(words)[1], limits.CANDIDATES))
        return scores, rows, take(words, rows)
