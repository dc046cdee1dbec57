"""What evaluation and serving need of a decoder: proposals to ranked triples, with no text."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.data.roles import Role
from wsgg.data.vocabulary import Vocabulary
from wsgg.decoding.ranking import NOTHING, Detections, Triples

if TYPE_CHECKING:
    from wsgg.models.base.generator import GraphGenerator

_BATCH_SIZE = 32
_BATCH_NUMBERS = 2**24  # in a batch's largest tensor


class Decoded(NamedTuple):
    """A batch's predictions, and the steps on the way to them."""

    detections: Detections
    initial: Triples
    final: Triples  # after any refinement, such as the paper's LSTM
    stages: Mapping[str, Triples] = {}  # what `final` was fused from


class WordLogits(NamedTuple):
    """The distributions that T triples' words were chosen from, each [B, T, V]."""

    subjects: tf.Tensor
    predicates: tf.Tensor
    objects: tf.Tensor
    rest: tf.Tensor | float = 0.0  # [B, T]: the part of a triple's score that isn't its words'


class Decoding(NamedTuple):
    """What a generator's output is to be, beyond its config."""

    fuse: Callable[[ModelDecoder], BaseDecoder] | None = None  # adds another model's opinion
    graph_constraint: bool = False  # one name for each box, and one predicate for each pair


class BaseDecoder(abc.ABC):
    """Predicts triples of `vocabulary`'s words. An export saves `variables` beside the model's."""

    model: GraphGenerator
    vocabulary: Vocabulary
    variables: list[tf.Variable]
    stages: Mapping[str, str] = {}  # of a fused one: a title for each of `Decoded.stages`
    attributes: Sequence[str] = ()  # the words that `describe` gives, after ""

    @abc.abstractmethod
    def __call__(
        self, proposals: Proposals, names: tf.Tensor | None = None, constrained: bool = False
    ) -> Decoded:
        """Each image's ranked triples. It must compile under XLA, and may take padding as finite.

        With `names` [B, N] every box is one object, as in SGCls and PredCls: it has the given word,
        or for 0 its likeliest. If `constrained`, each ordered pair of objects gives one triple.
        """

    def both(self, proposals: Proposals, names: tf.Tensor | None = None) -> list[Decoded]:
        """The results without the graph constraint and with it, which evaluation needs."""
        return [self(proposals, names, constrained) for constrained in (False, True)]

    def listed(self, proposals: Proposals, names: tf.Tensor | None = None) -> Triples:
        """The triples that `predict` writes and an export returns."""
        return self(proposals, names).final

    def readable(self, proposals: Proposals, names: tf.Tensor | None = None) -> Triples | None:
        """A second list for people, the most telling first. Without one, they get the first."""
        return None

    def describe(self, proposals: Proposals, rows: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """For proposals [B, K] with these names, an attribute each: a place in `attributes`."""
        return tf.zeros_like(rows)

    @abc.abstractmethod
    def refresh(self) -> None:
        """Catches up with the model's weights, after they have changed."""

    @abc.abstractmethod
    def batch_size(self, proposals: int) -> int:
        """How many images of so many proposals to decode at once. It changes no result."""


class DecoderWrapper(BaseDecoder):
    """Changes another decoder's list, and leaves the rest to it."""

    def __init__(self, decoder: BaseDecoder) -> None:
        self.inner, self.model, self.vocabulary = decoder, decoder.model, decoder.vocabulary
        self.variables, self.stages = decoder.variables, decoder.stages
        self.attributes = decoder.attributes

    def readable(self, proposals: Proposals, names: tf.Tensor | None = None) -> Triples | None:
        """The inner decoder's."""
        return self.inner.readable(proposals, names)

    def describe(self, proposals: Proposals, rows: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
        """The inner decoder's."""
        return self.inner.describe(proposals, rows, words)

    def refresh(self) -> None:
        """Lets the inner decoder catch up with the model's weights."""
        self.inner.refresh()

    def batch_size(self, proposals: int) -> int:
        """As many images as the inner decoder takes."""
        return self.inner.batch_size(proposals)


class ModelDecoder(BaseDecoder):
    """One model's own decoder. What depends on the weights alone is worked out once, by `fold`."""

    def __init__(self, model: GraphGenerator, vocabulary: Vocabulary) -> None:
        self.model, self.vocabulary = model, vocabulary
        self.other = model.other_words(vocabulary)
        # Each bool [V]: whether a word may be predicted in that role.
        self.is_object, self.is_predicate = map(vocabulary.may_be, (Role.OBJECT, Role.PREDICATE))
        self.folded = tf.nest.map_structure(
            lambda value: tf.Variable(value, trainable=False), self.fold()
        )
        self.variables = tf.nest.flatten(self.folded)

    def fold(self) -> Any:
        """Any nest of tensors made from the weights and the words. `self.folded` keeps it."""
        return {}

    def refresh(self) -> None:
        """Works out `self.folded` again."""
        for variable, value in zip(self.variables, tf.nest.flatten(self.fold()), strict=True):
            variable.assign(value)

    def batch_size(self, proposals: int) -> int:
        """As many as keep the largest tensor small, up to 32."""
        widest = max(len(self.vocabulary), proposals, self.model.feature_width)
        numbers = max(proposals * widest, self.largest_tensor(proposals))
        return max(1, min(_BATCH_SIZE, _BATCH_NUMBERS // numbers))

    def one_name_each(self, log_probs: tf.Tensor, names: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """From log_probs [B, N, V], each box's word and its log probability, both [B, N].

        A box whose name is given, in `names` [B, N], has that for certain.
        """
        scores, words = tf.math.top_k(tf.where(self.is_object, log_probs, NOTHING), 1)
        return tf.where(names > 0, names, words[..., 0]), tf.where(names > 0, 0.0, scores[..., 0])

    @abc.abstractmethod
    def word_logits(
        self, proposals: Proposals, ranked: Triples, names: tf.Tensor | None = None
    ) -> WordLogits:
        """The whole distributions behind its own `ranked` triples, which fusion needs."""

    @abc.abstractmethod
    def largest_tensor(self, proposals: int) -> int:
        """How many numbers an image's largest tensor of pairs or of triples has."""
