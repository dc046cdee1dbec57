"""Word vectors E, and the biases that go with them."""

from typing import Literal, NamedTuple

import keras
import numpy as np
import tensorflow as tf

from wsgg.layers.linear import Affine, dense

_ROLES = ("entity", "attribute", "relation")


class Embeddings(NamedTuple):
    """One vocabulary's vectors and biases, as tensors."""

    vectors: tf.Tensor  # E [V, W]
    biases: dict[str, tf.Tensor]  # each [V], for "entity", "attribute" and "relation"

    def scorer(self, head: keras.layers.Dense | None, role: str, rows: float) -> Affine:
        """Scores the words for each row x: head(x) E^T + the role's bias, [..., V].

        E is folded into the head's kernel if that saves arithmetic on about so many `rows`.
        """
        vectors = tf.transpose(self.vectors)
        if head is None:
            return Affine([vectors], self.biases[role])
        (kernel,), bias = Affine.of(head)
        (inputs, width), size = kernel.shape, vectors.shape[1]
        folds = inputs * size * (1 + width / rows) <= width * (inputs + size)
        bias = tf.linalg.matvec(self.vectors, bias) + self.biases[role]
        return Affine([kernel @ vectors] if folds else [kernel, vectors], bias)


class OtherWords(NamedTuple):
    """A vocabulary other than the one trained on."""

    vectors: tf.Tensor  # [V, W]
    trained_ids: tf.Tensor  # [V]; -1 for a new word


class WordTable(keras.layers.Layer):
    """The trained words' vectors [V, W], and a bias for each word in each of its three uses.

    A bias is zero, a free weight, or a linear function of the word's vector.
    """

    def __init__(
        self, vectors: np.ndarray, trainable: bool, biases: Literal["zero", "free", "from_vectors"]
    ) -> None:
        super().__init__(name="words")
        size, width = vectors.shape
        self.free_biases, self.bias_layers = [], []
        self.vectors = self.add_weight((size, width), "zeros", trainable=trainable, name="vectors")
        if biases == "free":
            self.free_biases = [
                self.add_weight((size,), "zeros", name=f"{role}_bias") for role in _ROLES
            ]
        if biases == "from_vectors":
            with keras.name_scope(self.name):
                self.bias_layers = [dense(f"{role}_bias", width, 1) for role in _ROLES]
        self.built = True
        self.vectors.assign(vectors)

    def lookup(self, other: OtherWords | None = None) -> Embeddings:
        """The vectors and biases of the trained words, or of `other` ones."""
        vectors, *biases = map(tf.convert_to_tensor, [self.vectors, *self.free_biases])
        if other is not None:
            # What was learnt for a word follows it. A new word has its given vector and no bias.
            known, rows = other.trained_ids >= 0, tf.maximum(other.trained_ids, 0)
            vectors = tf.where(known[:, None], tf.gather(vectors, rows), other.vectors)
            biases = [tf.where(known, tf.gather(bias, rows), 0.0) for bias in biases]
        if self.bias_layers:
            biases = [layer(vectors)[:, 0] for layer in self.bias_layers]
        biases = biases or [tf.zeros(vectors.shape[0])] * len(_ROLES)
        return Embeddings(vectors, dict(zip(_ROLES, biases, strict=True)))
