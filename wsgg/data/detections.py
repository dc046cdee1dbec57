"""The detector's label and score, as two more columns of a proposal's features.

A label is a bucket of its hash, so that any detector's classes need no list of their own.
"""

import functools
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

WIDTH, BUCKETS = 2, 2048
_LEAST_SCORE = 0.01  # Its logarithm is an input.
_NO_LABEL, _NO_SCORE = "", 0.9  # The score did best of 0.5, 0.9 and 1, on VRD's training photos.


def join(
    features: np.ndarray, labels: Sequence[str] = (), scores: Sequence[float] | np.ndarray = ()
) -> np.ndarray:
    """Boxes that no detector chose have neither. They get a label that adds nothing."""
    labels = labels if len(labels) else [_NO_LABEL] * len(features)
    scores = scores if len(scores) else [_NO_SCORE] * len(features)
    columns = np.array([[_bucket(label) for label in labels], scores], np.float32)
    return np.concatenate([features, columns.T], 1)


def join_tensors(features: tf.Tensor, labels: tf.Tensor, scores: tf.Tensor) -> tf.Tensor:
    return tf.concat([features, tf.stack([_buckets(labels), scores], -1)], -1)


def split(joined: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Features [..., D], labels [...] and scores [..., 1]."""
    scores = tf.clip_by_value(joined[..., -1:], _LEAST_SCORE, 1.0)
    return joined[..., :-WIDTH], tf.cast(joined[..., -WIDTH], tf.int32), scores


def _buckets(labels: tf.Tensor) -> tf.Tensor:
    return tf.cast(tf.strings.to_hash_bucket_fast(tf.strings.lower(labels), BUCKETS), tf.float32)


@functools.lru_cache(maxsize=2**16)
def _bucket(label: str) -> float:
    return float(_buckets(tf.constant(label)))
