"""What evaluation and serving need of a decoder: proposals to ranked triples, with no text."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.data.roles import Role
from wsgg.data.vocabulary import Vocabulary
from wsgg.decoding.ranking import NOTHING, Detections, Triples
from wsgg.models.base.generator import TextModel

_BATCH_SIZE = 32
_BATCH_NUMBERS = 2**24  # in a batch's largest tensor


class Decoded(NamedTuple):
    detections: Detections
    initial: Triples
    final: Triples  # after the LSTM, if there is one
    stages: Mapping[str, Triples] = {}  # what `final` was fused from


class WordLogits(NamedTuple):
    """What named each triple's words, each [B, T, V]."""

    subjects: tf.Tensor
    predicates: tf.Tensor
    objects: tf.Tensor
    rest: tf.Tensor | float = 0.0  # [B, T]: the part of its score that isn't its words'


class BaseDecoder(abc.ABC):
    model: TextModel
    vocabulary: Vocabulary
    variables: list[tf.Variable]

    @abc.abstractmethod
    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = False
    ) -> Decoded:
        """Made for XLA. Padding must be finite.

        With `names` [B, N] every box is one object, as in SGCls and PredCls: it has the given word,
        or for 0 its likeliest. If `constrained`, each ordered pair of objects gives one triple.
        """

    def both(self, proposals: Proposals, names: tf.Tensor | None = None) -> list[Decoded]:
        """Without the graph constraint, and with it."""
        return [self(proposals, names, constrained) for constrained in (False, True)]

    def listed(self, proposals: Proposals, names: tf.Tensor | None = None) -> Triples:
        """The list that is served."""
        return self(proposals, names).final

    @abc.abstractmethod
    def refresh(self) -> None:
        """Takes up the model's weights again."""

    @abc.abstractmethod
    def batch_size(self, proposals: int) -> int:
        """How many images of so many proposals to decode at once. It changes no result."""


class FoldedDecoder(BaseDecoder):
    """A snapshot of a model's weights, with one vocabulary's vectors folded in."""

    def __init__(self, model: TextModel, vocabulary: Vocabulary) -> None:
        self.model, self.vocabulary = model, vocabulary
        self._other = model.other_words(vocabulary)
        self.is_object, self.is_predicate = map(vocabulary.may_be, (Role.OBJECT, Role.PREDICATE))
        self._weights = tf.nest.map_structure(
            lambda value: tf.Variable(value, trainable=False), self._fold()
        )
        self.variables = tf.nest.flatten(self._weights)

    def refresh(self) -> None:
        for variable, value in zip(self.variables, tf.nest.flatten(self._fold()), strict=True):
            variable.assign(value)

    def batch_size(self, proposals: int) -> int:
        triples = self.model.options.relation_options.relation_max_total_size
        numbers = max(
            max(proposals, triples) * len(self.vocabulary),
            proposals * max(proposals, self.model.feature_width),
            self._largest(proposals),
        )
        return max(1, min(_BATCH_SIZE, _BATCH_NUMBERS // numbers))

    def one_name_each(self, log_probs: tf.Tensor, names: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Each box's word and its log probability, [B, N]. A given name is certain."""
        scores, words = tf.math.top_k(tf.where(self.is_object, log_probs, NOTHING), 1)
        return tf.where(names > 0, names, words[..., 0]), tf.where(names > 0, 0.0, scores[..., 0])

    @abc.abstractmethod
    def word_logits(
        self, proposals: Proposals, ranked: Triples, names: tf.Tensor | None = None
    ) -> WordLogits: ...

    @abc.abstractmethod
    def _largest(self, proposals: int) -> int:
        """The size of an image's largest tensor of pairs."""

    @abc.abstractmethod
    def _fold(self) -> Any: ...
