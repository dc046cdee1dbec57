"""Section 3.2: each entity of the text attends to its image's proposals."""

import tensorflow as tf

from wsgg.data.batches import TextGraphs
from wsgg.layers.dropout import Dropout
from wsgg.layers.linear import Started
from wsgg.layers.word_columns import word_columns

_HIDDEN, _PADDING = -1e9, -2e9  # If dropout hides every proposal, they share the attention evenly.


def attend(
    queries: tf.Tensor,
    keys: tf.Tensor,
    real: tf.Tensor,
    text: TextGraphs,
    keep_prob: float,
    dropout: Dropout,
) -> tf.Tensor:
    """A = softmax(query x key^T): queries [M, W] and keys [B, N, W] to [M, N]."""
    logits = tf.matmul(_by_image(queries, text), keys, transpose_b=True)
    logits = tf.where(dropout.kept(real, keep_prob)[:, None], logits, _HIDDEN)
    return tf.nn.softmax(_by_node(tf.where(real[:, None], logits, _PADDING), text))


def pool(attention: tf.Tensor, logits: Started, text: TextGraphs) -> tf.Tensor:
    """Each node's logits [M, V]: its image's `logits` [B, N, V], averaged by `attention`."""
    return logits.rest(_by_node(_by_image(attention, text) @ logits.values, text))


def word_probabilities(logits: tf.Tensor, text: TextGraphs) -> tf.Tensor:
    """softmax(logits)[image, :, word] for each node: [B, N, V] to [M, N]."""
    normalizers = tf.gather(tf.reduce_logsumexp(logits, -1), text.node_images)
    return tf.exp(word_columns(logits, text.node_images, text.node_words) - normalizers)


def best_proposals(scores: tf.Tensor, real: tf.Tensor, text: TextGraphs) -> tf.Tensor:
    """g: each node's best real proposal by scores [M, N] of 0 or more; the first, in a tie."""
    scores = tf.where(tf.gather(real, text.node_images), scores, -1.0)
    return tf.argmax(scores, -1, output_type=tf.int32)


def _by_image(rows: tf.Tensor, text: TextGraphs) -> tf.Tensor:
    return tf.gather(rows, text.slot_nodes)


def _by_node(slots: tf.Tensor, text: TextGraphs) -> tf.Tensor:
    return tf.gather_nd(slots, tf.stack([text.node_images, text.node_slots], 1))
