"""From a picture to its proposals, in TensorFlow alone, for our commands and for exports alike."""

import numpy as np
import tensorflow as tf

from wsgg.detectors.owl.network import PhotoEncoder
from wsgg.layers import queries

PROPOSALS, _OVERLAP = 100, 0.75


class Proposer(tf.Module):
    """The photo encoder, and the choice among its boxes. It runs on the device it is made on."""

    def __init__(self, encoder: PhotoEncoder, things: np.ndarray, jit_compile: bool) -> None:
        """`things` [V, W] are the queries of the words that rank the boxes."""
        super().__init__()
        self.side, self.weights = encoder.side, [weight.value for weight in encoder.variables]
        self._encode, self._things = encoder.in_stages(jit_compile), things

    def every_box(self, pictures: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """From bytes [B, side, side, 3], each patch's box [B, P, 4] and feature [B, P, D]."""
        return self._encode(pictures)

    def best(self, boxes: tf.Tensor, features: tf.Tensor) -> tuple[tf.Tensor, ...]:
        """Of one picture's, up to PROPOSALS: boxes, features, places in `things`, and scores."""
        scores, things = tf.math.top_k(queries.logits(features, self._things), 1)
        kept = tf.image.non_max_suppression(boxes, scores[:, 0], PROPOSALS, _OVERLAP)
        every = boxes, features, things[:, 0], tf.sigmoid(scores[:, 0])
        return tuple(tf.gather(each, kept) for each in every)
