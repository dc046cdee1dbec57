"""Fusion of perception with commonsense (Zareian et al., section 3.3). It has no parameters."""

import numpy as np
import tensorflow as tf

from wsgg.data.vocabulary import Vocabulary
from wsgg.decoding.ranking import LOG_FLOOR
from wsgg.models.glat.node_graphs import NodeWords
from wsgg.utils.errors import UserError

_ABSENT = -1e9


def ids(own: Vocabulary, words: NodeWords) -> np.ndarray:
    """int32 [2, V]: GLAT's id of each of a generator's words, as an entity and as a predicate."""
    found = np.array([[words.id(word, kind) for word in own.words] for kind in (False, True)])
    if not found.any(axis=1).all():
        raise UserError("GLAT and the model have no entity or no predicate in common")
    return found.astype(np.int32)


def fuse(perception: tf.Tensor, commonsense: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
    """L = (q_P L_P + q_C L_C) / (q_P + q_C), where q is a side's largest probability.

    All are [..., V]: perception's log probabilities, GLAT's logits, and which words GLAT knows.
    Returns log probabilities. The other words keep perception's, and so does a whole node whose
    best word is one of them.
    """
    commonsense = tf.nn.log_softmax(tf.where(known, commonsense, _ABSENT))
    q_p, q_c = (
        tf.exp(tf.reduce_max(side, -1, keepdims=True)) for side in (perception, commonsense)
    )
    mixed = (q_p * tf.maximum(perception, LOG_FLOOR) + q_c * commonsense) / (q_p + q_c)
    return replace(perception, mixed, known)


def replace(perception: tf.Tensor, logits: tf.Tensor, known: tf.Tensor) -> tf.Tensor:
    """Shares out anew, by `logits`, the probability that perception gives the known words."""
    own = tf.where(known, perception, _ABSENT)
    shared = tf.nn.log_softmax(tf.where(known, logits, _ABSENT))
    shared += tf.reduce_logsumexp(own, -1, keepdims=True)
    applies = tf.reduce_max(own, -1, keepdims=True) >= tf.reduce_max(perception, -1, keepdims=True)
    return tf.where(known & applies, shared, perception)
