"""What each box is called: the detector's answer, and what training adds to it.

All logits are of independent probabilities, so a box may have several names or none.
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.layers import geometry, queries
from wsgg.layers.dropout import Dropout
from wsgg.layers.linear import dense
from wsgg.utils.boxes import pairwise_iou

ABSENT = -30.0  # the logit of padding, and of the unknown word
GAIN = 1.5  # of the detector's logits
_BIAS, _AREA, _RUNNER_UP = 1.0, 0.25, 0.3
_CUES = geometry.SHAPE_WIDTH + 5
# Adam moves every weight equally fast, so the size of an input says how soon it counts.
_EMBEDDING_LENGTH, _OWN_QUERY_SPEED, _SHARED_SPEED = 16.0, 0.3, 3.0


class Seen(NamedTuple):
    """The detector's answer for V words, each [B, N, V]."""

    logits: tf.Tensor  # its own
    prior: tf.Tensor  # that a description would name the box so


def have_vectors(vectors: tf.Tensor) -> tf.Tensor:
    """Which rows of [V, W] aren't zeros, as those of the unknown word and of predicates are."""
    return tf.reduce_any(vectors != 0, 1)


def detect(proposals: Proposals, vectors: tf.Tensor) -> Seen:
    """Asks the boxes about words [V, W]. People name large things, and the best of a kind."""
    usable = proposals.real()[..., None] & have_vectors(vectors)
    logits = tf.where(usable, queries.logits(proposals.features, vectors, tf), ABSENT)
    behind = logits - tf.reduce_max(logits, 1, keepdims=True)
    area = geometry.log_area(proposals.boxes)[..., None]
    return Seen(logits, GAIN * logits + _BIAS + _AREA * area + _RUNNER_UP * behind)


class Corrections(keras.Layer):
    """What training adds to the logits of the names and attributes that it saw. It starts at 0."""

    def __init__(self, width: int, units: int, names: int, attributes: int) -> None:
        super().__init__(name="names")
        with keras.name_scope(self.name):
            self.hidden = dense("hidden", width + _CUES, units, "glorot_uniform")
            self.scene = dense("scene", names, units, "lecun_normal")
            self.own = dense("own", 2 * units + _CUES + width, names, "zeros")
            self.shared = dense("shared", units + _CUES, 1, "zeros")
            self.attributes = dense("attributes", units + width, attributes, "zeros")
        self.gains = self.add_weight((3,), "zeros", name="gains")
        self.built = True

    def call(
        self, proposals: Proposals, seen: Seen, *, dropout: Dropout, keep_prob: float
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """What is added for each name, [B, N, V], and for each attribute, [B, N, A]."""
        logits = tf.maximum(seen.logits, -12.0)
        best_word, best_box = (tf.reduce_max(logits, axis, keepdims=True) for axis in (2, 1))
        embeddings = _centred(proposals)
        cues = _cues(proposals, embeddings, best_word)
        embeddings = dropout(_EMBEDDING_LENGTH * embeddings, keep_prob)
        hidden = self.hidden(tf.concat([embeddings, cues], -1))
        hidden = dropout(tf.nn.gelu(hidden, approximate=True), keep_prob)
        scene = tf.zeros_like(hidden) + self.scene(tf.sigmoid(best_box))  # what else is there
        embeddings *= _OWN_QUERY_SPEED

        gains = _SHARED_SPEED * self.gains
        names = gains[0] * (logits + 1) + gains[1] * (logits - best_box)
        names += gains[2] * (logits - best_word)
        names += self.shared(tf.concat([hidden, _SHARED_SPEED * cues], -1))
        names += self.own(tf.concat([hidden, scene, cues, embeddings], -1))
        return names, self.attributes(tf.concat([hidden, embeddings], -1))


def _centred(proposals: Proposals) -> tf.Tensor:
    """Each box's embedding [B, N, W] without what all of the image's share, as a unit vector."""
    real = tf.cast(proposals.real()[..., None], tf.float32)
    embeddings = real * proposals.features[..., : -queries.EXTRA_NUMBERS]
    mean = tf.reduce_sum(embeddings, 1, keepdims=True) / (tf.reduce_sum(real, 1, True) + 1e-6)
    return real * tf.math.l2_normalize(embeddings - mean, -1, 1e-6)


def _cues(proposals: Proposals, embeddings: tf.Tensor, best: tf.Tensor) -> tf.Tensor:
    """[B, N, _CUES]: a box's place, how sure the detector is, and if it repeats a better box."""
    alike = tf.matmul(embeddings, embeddings, transpose_b=True)
    alike *= pairwise_iou(proposals.boxes, proposals.boxes, tf)
    is_better = tf.transpose(best, [0, 2, 1]) > best
    repeats = tf.reduce_max(tf.where(is_better, alike, 0.0), 2, keepdims=True)
    behind = best - tf.reduce_max(best, 1, keepdims=True)
    # OWL-ViT's shifts are about -0.65, and its scales about 13.
    shift, scale = proposals.features[..., -2:-1], proposals.features[..., -1:]
    sureness = tf.clip_by_value(tf.concat([10 * shift + 6.5, scale / 2 - 6.5], -1), -4.0, 4.0)
    shape = geometry.own_shape(proposals.boxes)
    return tf.concat([shape, best + 2, behind + 2, 3 * repeats, sureness], -1)
