"""The form in which a model returns a loss."""

from typing import NamedTuple

import tensorflow as tf


class Mean(NamedTuple):
    """A mean before its division, so that devices can add up their counts first."""

    total: tf.Tensor
    count: tf.Tensor

    @classmethod
    def of(cls, losses: tf.Tensor, counted: tf.Tensor) -> Mean:
        """The mean of `losses` where `counted`, a bool of the same shape, is true."""
        count = tf.reduce_sum(tf.cast(counted, tf.float32))
        return cls(tf.reduce_sum(tf.where(counted, losses, 0.0)), count)

    def value(self) -> tf.Tensor:
        """The mean itself, or 0 if nothing was counted."""
        return self.total / (self.count + 1e-6)
