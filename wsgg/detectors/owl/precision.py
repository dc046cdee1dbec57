"""The large products of a trained network, in as few bits as this machine gains by."""

import pathlib
import re

import keras
import numpy as np
import tensorflow as tf

from wsgg.detectors.speed import BFLOAT16, FLOAT32, INT8


def fastest() -> str:
    """The precision that the GPUs or else the processor have instructions for."""
    if gpus := tf.config.get_visible_devices("GPU"):
        details = map(tf.config.experimental.get_device_details, gpus)
        is_recent = all(each.get("compute_capability", (0,)) >= (8,) for each in details)
        return BFLOAT16 if is_recent else FLOAT32
    listing = pathlib.Path("/proc/cpuinfo")
    has_int8 = listing.exists() and re.search(r"\bavx(512)?_vnni\b", listing.read_text())
    return INT8 if has_int8 else FLOAT32


def short_floats(precision: str) -> tf.DType:
    """The type for products of two activations, as in attention, which 8 bits would spoil."""
    listing = pathlib.Path("/proc/cpuinfo")
    if precision == INT8 and listing.exists() and "avx512_bf16" in listing.read_text():
        return tf.bfloat16
    return tf.bfloat16 if precision == BFLOAT16 else tf.float32


def product(left: tf.Tensor, right: tf.Tensor, dtype: tf.DType, **options: bool) -> tf.Tensor:
    """`tf.matmul` of factors that are rounded to `dtype`, added up in float32."""
    factors = tf.cast(left, dtype), tf.cast(right, dtype)
    return tf.matmul(*factors, output_type=tf.float32, **options)


class Linear(keras.Layer):
    """A trained linear layer. It takes and gives float32, and multiplies in `precision`.

    In int8, each row of the kernel and each token has a scale of its own.
    """

    def __init__(self, kernel: np.ndarray, bias: np.ndarray, precision: str = FLOAT32) -> None:
        """`kernel` is [outputs, inputs]."""
        super().__init__()
        self.precision, (self.units, self.inputs) = precision, kernel.shape
        self.bias = keras.Variable(bias, trainable=False)
        if precision == INT8:
            steps = np.abs(kernel).max(axis=1) / 127 + 1e-20
            kernel = np.rint(kernel / steps[:, None]).astype(np.int8)
            self.steps = keras.Variable(steps, trainable=False)
            self.sums = keras.Variable(
                kernel.sum(axis=1, dtype=np.float32) * steps, trainable=False
            )
        self.kernel = keras.Variable(tf.cast(kernel, precision), dtype=precision, autocast=False)
        self.built = True

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """[..., inputs] to [..., outputs]."""
        rows = tf.reshape(tokens, [-1, self.inputs])
        if self.precision == INT8:
            rows = self._in_bytes(rows)
        else:
            rows = product(rows, self.kernel, tf.as_dtype(self.precision), transpose_b=True)
        return tf.reshape(rows + self.bias, tf.concat([tf.shape(tokens)[:-1], [self.units]], 0))

    def _in_bytes(self, rows: tf.Tensor) -> tf.Tensor:
        low, high = tf.reduce_min(rows, 1, keepdims=True), tf.reduce_max(rows, 1, keepdims=True)
        middle, step = (low + high) / 2, (high - low) / 254 + 1e-20
        whole = tf.cast(tf.round((rows - middle) * (1 / step)), tf.int8)
        sums = tf.matmul(whole, self.kernel, transpose_b=True, output_type=tf.int32)
        return tf.cast(sums, tf.float32) * step * self.steps + middle * self.sums
