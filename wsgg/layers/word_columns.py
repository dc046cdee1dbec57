"""Picking one word's scores out of every proposal's."""

import tensorflow as tf


def word_columns(values: tf.Tensor, images: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    """values[image, :, word] for each of L (image, word): [B, N, V] to [L, N]."""
    proposals, size = tf.shape(values)[1], values.shape[2]
    rows = images[:, None] * proposals + tf.range(proposals)
    return tf.gather(tf.reshape(values, [-1]), rows * size + words[:, None])
