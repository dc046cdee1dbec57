"""The network that reads two named boxes. The starter's is frozen, and a user's adds to it."""

from typing import NamedTuple

import keras
import tensorflow as tf

from wsgg.layers import geometry
from wsgg.layers.dropout import Dropout
from wsgg.layers.linear import Affine, dense

# The columns of a pair's outputs. The starter's second is whether a caption would tell of it.
RELATED, TELLING, PREDICATES = 0, 1, slice(2, None)
CUES = 3  # of each end
_VECTOR_LENGTH = 8.0


class End(NamedTuple):
    """Named boxes [...], as one end of pairs."""

    words: tf.Tensor
    boxes: tf.Tensor  # [..., 4]
    cues: tf.Tensor  # [..., CUES]: how sure the name is

    @classmethod
    def of(cls, words: tf.Tensor, boxes: tf.Tensor, logits: tf.Tensor, seen: tf.Tensor) -> End:
        """From the model's `logits` for these names on these boxes, and the detector's own."""
        cues = [tf.math.log_sigmoid(logits) + 2, seen + 1.5, 3 * tf.sigmoid(logits)]
        return cls(words, boxes, tf.stop_gradient(tf.maximum(tf.stack(cues, -1), -6.0)))

    def crossed(self, other: End) -> tuple[End, End]:
        """Two [L, C] as [L, C, 1] and [L, 1, C], so that they broadcast to every two."""
        return End(*(each[:, :, None] for each in self)), End(*(each[:, None] for each in other))


class Ends(NamedTuple):
    """What each of V names adds to a pair's first state, [V, P], at either end."""

    as_subject: tf.Tensor
    as_object: tf.Tensor

    def of(self, subjects: tf.Tensor, objects: tf.Tensor) -> tf.Tensor:
        """For ids that broadcast, what both add: [..., P]."""
        return tf.gather(self.as_subject, subjects) + tf.gather(self.as_object, objects)


class PairNetwork(keras.Layer):
    """Two hidden layers on both names' vectors and on the boxes' geometry.

    It knows names only by their vectors, so it works for those that it never saw.
    """

    def __init__(
        self, name: str, width: int, units: int, predicates: int, cues: int = 0, states: int = 0
    ) -> None:
        """`cues` more numbers go into its first layer, and so many more `states` into its last."""
        super().__init__(name=name)
        start = keras.initializers.VarianceScaling(1 / 3, distribution="uniform")
        with keras.name_scope(self.name):
            self.subject = dense("subject", width, units, start)
            self.object = dense("object", width, units, start)
            self.first = dense("first", geometry.PAIR_WIDTH + cues, units, start)
            self.second = dense("second", units, units // 2, start)
            self.last = dense("last", units // 2 + states, PREDICATES.start + predicates, "zeros")
        self.centre = self.add_weight((width,), "zeros", trainable=False, name="centre")
        self.built = True

    def ends(self, vectors: tf.Tensor, dropout: Dropout, keep_prob: float = 1) -> Ends:
        """From names' vectors [V, W], which are all much alike until they are centred."""
        vectors = _VECTOR_LENGTH * tf.math.l2_normalize(tf.subtract(vectors, self.centre), -1, 1e-6)
        return Ends(*(end(dropout(vectors, keep_prob)) for end in (self.subject, self.object)))

    def state(
        self, names: tf.Tensor, inputs: tf.Tensor, dropout: Dropout, keep_prob: float = 1
    ) -> tf.Tensor:
        """The second layer, from `Ends.of` and from the geometry with any cues after it."""
        first = dropout(tf.nn.relu(names + Affine.of(self.first)(inputs)), keep_prob)
        return tf.nn.relu(Affine.of(self.second)(first))

    def outputs(self, state: tf.Tensor, columns: slice = slice(None)) -> tf.Tensor:
        """Its logits, or only some `columns`, which spares the rest."""
        (kernel,), bias = Affine.of(self.last)
        return Affine([kernel[:, columns]], bias[columns])(state)
