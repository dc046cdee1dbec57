"""The cross-entropies of sections 3.2 to 3.5. No target is built as a row over the vocabulary."""

import tensorflow as tf

from wsgg.layers.mean import Mean
from wsgg.layers.word_columns import word_columns


def word_loss(logits: tf.Tensor, words: tf.Tensor) -> Mean:
    """Logits [L, V] against one word each, over the rows whose word is known."""
    picked = tf.gather(logits, words, batch_dims=1)
    return Mean.of(tf.reduce_logsumexp(logits, -1) - picked, words > 0)


def text_loss(logits: tf.Tensor, nodes: tf.Tensor, words: tf.Tensor, targets: tf.Tensor) -> Mean:
    """Logits [M, V] against each node's target words, evenly. Id 0 is outside this softmax."""

    def per_node(values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(values, nodes, tf.shape(logits)[0])

    counts = per_node(targets)
    picked = per_node(targets * tf.gather_nd(logits, tf.stack([nodes, words], 1)))
    losses = tf.reduce_logsumexp(logits[:, 1:], -1) - picked / tf.maximum(counts, 1.0)
    return Mean.of(losses, counts > 0)


def instance_loss(
    logits: tf.Tensor,
    images: tf.Tensor,
    words: tf.Tensor,
    covers: tf.Tensor,
    real: tf.Tensor | None,
) -> Mean:
    """Logits [B, N, V] against L labels, each a word on the proposals of an image that it covers.

    `covers` is boolean [L, N]. A proposal's target is its share of each word, or background if it
    has none. The mean is over the `real` proposals or, given None, over those that have a label.
    """

    def per_proposal(values: tf.Tensor) -> tf.Tensor:
        return tf.math.unsorted_segment_sum(values, images, tf.shape(logits)[0])

    labels = tf.cast(covers & (words > 0)[:, None], tf.float32)
    counts = per_proposal(labels)
    picked = per_proposal(labels * word_columns(logits, images, words)) / tf.maximum(counts, 1.0)
    losses = tf.reduce_logsumexp(logits, -1) - tf.where(counts > 0, picked, logits[..., 0])
    return Mean.of(losses, counts > 0 if real is None else real)


def triple_loss(true: tf.Tensor, false: tf.Tensor, real: tf.Tensor, has_other: tf.Tensor) -> Mean:
    """Sigmoid cross-entropies, summed per edge, of logits true [K] and false [2, K]."""
    negatives = tf.reduce_sum(tf.nn.softplus(false), 0)
    return Mean.of(tf.nn.softplus(-true) + tf.where(has_other, negatives, 0.0), real)
