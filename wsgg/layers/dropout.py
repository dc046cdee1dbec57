"""Dropout with no state: a mask is a function of the seed, the step, the replica and its turn.

So a resumed run repeats an unbroken one, and replicas differ. The bits come from an integer hash,
which XLA fuses into the mask's user; its own generator takes half a CPU step for the features.
"""

import tensorflow as tf


def _mix(bits: tf.Tensor) -> tf.Tensor:
    """MurmurHash3's 32-bit finalizer."""
    for shift, factor in (16, 0x85EBCA6B), (13, 0xC2B2AE35):
        bits = (bits ^ tf.bitwise.right_shift(bits, shift)) * tf.constant(factor, tf.uint32)
    return bits ^ tf.bitwise.right_shift(bits, 16)


def uniform(draws: tf.Tensor, count: int) -> tf.Tensor:
    """Makes `count` random numbers in [0, 1) of each of `draws` [...]: [count, ...]."""
    salts = tf.reshape(_mix(tf.cast(tf.range(count) + 1, tf.uint32)), [-1, *[1] * len(draws.shape)])
    bits = _mix(_mix(tf.bitcast(draws, tf.uint32)) + salts)
    return tf.cast(tf.bitwise.right_shift(bits, 8), tf.float32) / 2**24


class Dropout:
    """Make one per forward pass, from the integers that decide its masks. With none it is off."""

    def __init__(self, *seeds: tf.Tensor | int) -> None:
        self._turns = 0
        self._key: tf.Tensor = None
        for seed in seeds:
            bits = tf.cast(tf.convert_to_tensor(seed, dtype_hint=tf.int64), tf.uint32)
            self._key = _mix(bits + 1 if self._key is None else self._key + _mix(bits + 1) * 3)

    def __call__(self, values: tf.Tensor, keep_prob: float) -> tf.Tensor:
        """`values` with a fresh mask applied, scaled so that their mean stays the same."""
        if self._key is None or keep_prob == 1:
            return values
        return tf.where(
            self.kept(values, keep_prob), values * (1 / keep_prob), tf.zeros([], values.dtype)
        )

    def kept(self, like: tf.Tensor, keep_prob: float) -> tf.Tensor:
        """A fresh bool mask in the shape of `like`, true with the probability `keep_prob`."""
        if self._key is None or keep_prob == 1:
            return tf.ones_like(like, tf.bool)
        shape = tf.shape(like)
        rows, columns = self._fresh(tf.reduce_prod(shape[:-1])), self._fresh(shape[-1])
        # From a hash per row and per column: a counter per element would be compiled in as a
        # constant of the mask's size.
        bits = tf.reshape(_mix(rows[:, None] ^ columns), shape)
        return bits < tf.constant(int(keep_prob * 2**32), tf.uint32)

    def _fresh(self, count: tf.Tensor) -> tf.Tensor:
        self._turns += 1
        counter = tf.cast(tf.range(count), tf.uint32)
        return _mix(_mix(counter) + _mix(self._key + self._turns))
