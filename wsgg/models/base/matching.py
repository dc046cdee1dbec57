"""Matching a text graph's M entities to their images' N proposals, softly and one to one."""

import tensorflow as tf

from wsgg.data.batches import TextGraphs

ROUNDS = 8
CANDIDATES = 3  # proposals for each end of a pair
_FLOOR = 1e-4


def one_to_one(
    logits: tf.Tensor, usable: tf.Tensor, text: TextGraphs, rounds: int = ROUNDS
) -> tf.Tensor:
    """Q [M, N], by Sinkhorn's scaling: a row sums to 1, and an image's columns to at most about 1.

    Q is zero where `usable` [M, N] is false.
    """
    images = tf.shape(text.slot_nodes)[0]
    weights = tf.where(usable, tf.nn.softmax(tf.where(usable, logits, -1e9)) + 1e-20, 0.0)

    def rows(scales: tf.Tensor) -> tf.Tensor:
        scaled = weights * tf.gather(scales, text.node_images)
        return tf.math.divide_no_nan(scaled, tf.reduce_sum(scaled, 1, keepdims=True))

    scales = tf.ones([images, tf.shape(logits)[1]])
    for _ in range(rounds):
        taken = tf.math.unsorted_segment_sum(rows(scales), text.node_images, images)
        scales = tf.clip_by_value(scales / tf.maximum(taken, 1e-9), 1e-12, 1.0)
    return rows(scales)


def candidates(matches: tf.Tensor) -> tf.Tensor:
    """[M, N] to [M, C]: each node's likeliest proposals. Past N they are -1."""
    _, best = tf.math.top_k(
        tf.pad(matches, [[0, 0], [0, CANDIDATES]], constant_values=-1), CANDIDATES
    )
    return tf.where(best < tf.shape(matches)[1], best, -1)


def support(related: tf.Tensor, shares: tf.Tensor, text: TextGraphs) -> tf.Tensor:
    """[M, C]: how much better than on average each candidate fits its node's edges, as a logit.

    related [K, C, C] is the probability that an edge's ends are related on each two candidates,
    and shares [M, C] is Q on the candidates. It tells which of two men wears which hat.
    """
    subjects, objects = text.edge_subjects, text.edge_objects
    as_subject = tf.reduce_sum(related * tf.gather(shares, objects)[:, None], 2)
    as_object = tf.reduce_sum(related * tf.gather(shares, subjects)[..., None], 1)
    messages = tf.math.log(tf.concat([as_subject, as_object], 0) + _FLOOR)
    nodes = tf.concat([subjects, objects], 0)
    sums = tf.math.unsorted_segment_sum(messages, nodes, tf.shape(shares)[0])
    mean = tf.math.divide_no_nan(
        *(tf.reduce_sum(x, 1, keepdims=True) for x in (sums * shares, shares))
    )
    return sums - mean


def real_edges(text: TextGraphs) -> tf.Tensor:
    """float32 [K]: 1 for each real edge, and 0 for padding."""
    return tf.cast(text.edge_subjects < tf.size(text.node_words) - 1, tf.float32)


def unrelated_pairs(text: TextGraphs, draws: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Random ordered pairs of an image's nodes, R for each edge, from draws [R, K, 2] in [0, 1).

    Returns subjects, objects and weights, each [R x K]. On average, each pair of the image that has
    no edge gets a weight of 1 in all.
    """
    images, slots = tf.unstack(tf.shape(text.slot_nodes), 2)
    spare = tf.size(text.node_words) - 1
    is_edge = real_edges(text)
    image = tf.gather(text.node_images, text.edge_subjects)
    edges = tf.gather(tf.math.unsorted_segment_sum(is_edge, image, images), image)
    count = tf.gather(tf.reduce_sum(tf.cast(text.slot_nodes < spare, tf.float32), 1), image)

    first = tf.floor(draws[..., 0] * count)
    second = (first + 1 + tf.floor(draws[..., 1] * (count - 1))) % tf.maximum(count, 1)
    first, second = (tf.clip_by_value(tf.cast(x, tf.int32), 0, slots - 1) for x in (first, second))
    subjects, objects = (
        tf.gather(tf.reshape(text.slot_nodes, [-1]), image * slots + x) for x in (first, second)
    )
    places = text.edge_subjects * slots + tf.gather(text.node_slots, text.edge_objects)
    stated = tf.math.unsorted_segment_sum(is_edge, places, (spare + 1) * slots)
    share = is_edge * count * (count - 1) / tf.maximum(edges * draws.shape[0], 1)
    weights = tf.where(tf.gather(stated, subjects * slots + second) > 0, 0.0, share)
    return tf.reshape(subjects, [-1]), tf.reshape(objects, [-1]), tf.reshape(weights, [-1])
