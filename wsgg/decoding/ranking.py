"""Ranked lists of a static length, padded with a score of minus infinity."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import tensorflow as tf

NOTHING = -math.inf
LOG_FLOOR = math.log(1e-6)  # No probability counts for less.


class Detections(NamedTuple):
    """Each image's K best names on proposals, the best first. Each is [B, K]."""

    proposals: tf.Tensor
    words: tf.Tensor
    scores: tf.Tensor  # probabilities


class Triples(NamedTuple):
    """K triples of each image. Each is [B, K]."""

    log_prob: tf.Tensor  # the score that ranks them
    subject_proposals: tf.Tensor
    object_proposals: tf.Tensor
    subjects: tf.Tensor  # word ids
    predicates: tf.Tensor
    objects: tf.Tensor
    subject_scores: tf.Tensor  # each word's probability
    predicate_scores: tf.Tensor
    object_scores: tf.Tensor


def floored_log(probabilities: tf.Tensor) -> tf.Tensor:
    """The logarithm, but never under LOG_FLOOR."""
    return tf.math.log(tf.maximum(probabilities, 1e-6))


def best(scores: tf.Tensor, count: int) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """The `count` best of each scores[b] [R, C]: scores, rows and columns, each [B, count]."""
    batch, rows, columns = tf.unstack(tf.shape(scores), 3)
    flat = tf.reshape(scores, [batch, rows * columns])
    flat = tf.pad(flat, [[0, 0], [0, tf.maximum(count - rows * columns, 0)]], "CONSTANT", NOTHING)
    values, places = tf.math.top_k(flat, count)
    places = tf.minimum(places, rows * columns - 1)
    return values, places // columns, places % columns


def best_triples(triples: Triples, count: int) -> Triples:
    """Each image's `count` best, sorted."""
    log_prob, _, chosen = best(triples.log_prob[:, None], count)
    return Triples(log_prob, *(take(field, chosen) for field in triples[1:]))


def joined(lists: Sequence[Triples]) -> Triples:
    """Several lists of each image as one, unsorted."""
    return Triples(*(tf.concat(fields, 1) for fields in zip(*lists, strict=True)))


def take(values: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Each image's own rows: values[b, places[b]]."""
    return tf.gather(values, places, batch_dims=1)


def take_cells(values: tf.Tensor, rows: tf.Tensor, columns: tf.Tensor) -> tf.Tensor:
    """Each image's own cells: values[b, rows[b], columns[b]]."""
    batch, height, width = tf.unstack(tf.shape(values), 3)
    return take(tf.reshape(values, [batch, height * width]), rows * width + columns)


def distinct(proposals: tf.Tensor, size: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Lists the proposals of `proposals` [B, K], which are under `size`, once each.

    Returns that list [B, min(size, K)], filled up with others, and each one's place in it [B, K].
    """
    used = tf.cast(tf.reduce_any(proposals[:, :, None] == tf.range(size), 1), tf.float32)
    _, members = tf.math.top_k(used, tf.minimum(size, tf.shape(proposals)[1]))
    return members, tf.argmax(proposals[:, :, None] == members[:, None], -1, output_type=tf.int32)


def repeats(same: tf.Tensor) -> tf.Tensor:
    """From which things are the `same` [B, L, L], whether each repeats an earlier one: [B, L]."""
    places = tf.range(tf.shape(same)[1])
    return tf.reduce_any(same & (places[:, None] > places), -1)
