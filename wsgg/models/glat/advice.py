"""GLAT's advice on predicates, for a generator that ranks pairs of named boxes.

Such a generator's names and pairs come from the pixels, and stay. For each pair, GLAT fills the
blank in "subject [MASK] object", and its answer is averaged with the generator's.
"""

from typing import TYPE_CHECKING

import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.decoding.ranking import LOG_FLOOR, Triples
from wsgg.layers.dropout import Dropout
from wsgg.models.base.decoder import Decoded, DecoderWrapper
from wsgg.models.base.pair_decoder import NamedPairs, PairDecoder
from wsgg.models.glat import fusion
from wsgg.models.glat.node_graphs import ENTITY_MASK, PREDICATE_MASK

if TYPE_CHECKING:
    from wsgg.models.glat.model import GlatModel

_SHARE = 0.5  # GLAT's, of the say
_BALANCE = 0.35  # how far a pair's other predicates rise for being rarer than its best
_RAREST = -7.0  # log probability, under which a predicate gains no more by being rare


class AdvisedDecoder(DecoderWrapper):
    """A generator's lists, with each pair's predicates weighed by GLAT too."""

    def __init__(self, decoder: PairDecoder, glat: GlatModel) -> None:
        super().__init__(decoder.advised_by(self._balanced))
        self._for_people = decoder.advised_by(self._mixed)
        self._alone, self._glat = decoder, glat
        self.variables = [*decoder.variables, *(weight.value for weight in glat.weights)]
        self.stages = {"perception": "perception"}
        self._entities, self._predicates = fusion.ids(decoder.vocabulary, glat.vocabulary)
        self._known = decoder.is_predicate & (self._predicates > 0)

    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = False
    ) -> Decoded:
        """The fused triples and, as a stage, the generator's own."""
        own = self._alone(proposals, names, constrained)
        fused = self.inner(proposals, names, constrained).final
        return own._replace(final=fused, stages={"perception": own.final})

    def listed(self, proposals: Proposals, names: tf.Tensor | None = None) -> Triples:
        """As long a list as the generator's."""
        return self.inner.listed(proposals, names)

    def readable(self, proposals: Proposals, names: tf.Tensor | None = None) -> Triples | None:
        """The generator's list for people, which has no use for a pair's other predicates."""
        return self._for_people.readable(proposals, names)

    def _balanced(self, pairs: NamedPairs, log_probs: tf.Tensor) -> tf.Tensor:
        """`_mixed`, with rare predicates moved up the list, but never past their pair's best."""
        mixed = self._mixed(pairs, log_probs)
        usual = tf.maximum(self._fill_in(tf.constant([[ENTITY_MASK, ENTITY_MASK]]))[0], _RAREST)
        top, best = tf.math.top_k(mixed, 1)
        gain = tf.where(self._known, _BALANCE * tf.nn.relu(tf.gather(usual, best) - usual), 0.0)
        return tf.maximum(mixed, tf.minimum(mixed + gain, top - 0.01))

    def _mixed(self, pairs: NamedPairs, log_probs: tf.Tensor) -> tf.Tensor:
        """[B, T, V] to the same. A pair with a name that GLAT lacks is left as it is."""
        ends = tf.gather(self._entities, tf.stack([pairs.subjects, pairs.objects], -1))
        is_known = tf.reduce_all(ends > 0, -1, keepdims=True)
        opinion = self._fill_in(tf.reshape(tf.maximum(ends, ENTITY_MASK), [-1, 2]))
        mixed = (1 - _SHARE) * tf.maximum(log_probs, LOG_FLOOR)
        mixed += _SHARE * tf.reshape(opinion, tf.shape(log_probs))
        return tf.where(is_known, fusion.replace(log_probs, mixed, self._known), log_probs)

    def _fill_in(self, ends: tf.Tensor) -> tf.Tensor:
        """For GLAT's ids of subjects and objects [L, 2], log P(predicate): [L, V]."""
        words = tf.pad(ends, [[0, 0], [0, 1]], constant_values=PREDICATE_MASK)
        subjects, objects = (tf.broadcast_to([-1, -1, end], tf.shape(words)) for end in (0, 1))
        logits = self._glat.encode(words, subjects, objects, Dropout()).logits[:, 2]
        return tf.gather(tf.nn.log_softmax(logits), self._predicates, axis=1)
