"""Linear layers, and the large products with proposal features."""

from collections.abc import Mapping
from typing import NamedTuple

import keras
import tensorflow as tf


def dense(
    name: str, inputs: int, units: int, initializer: object = None, use_bias: bool = True
) -> keras.layers.Dense:
    """A Dense layer that is already built, from `inputs` numbers to `units`."""
    initializer = initializer or keras.initializers.RandomNormal(stddev=0.01)
    layer = keras.layers.Dense(units, use_bias=use_bias, kernel_initializer=initializer, name=name)
    layer.build((None, inputs))
    return layer


def product(inputs: tf.Tensor, kernel: tf.Tensor, dtype: tf.DType = tf.float32) -> tf.Tensor:
    """[..., I] x [I, O], multiplied in `dtype`, to float32 [..., O]."""
    rows = tf.reshape(tf.cast(inputs, dtype), [-1, kernel.shape[0]])
    result = tf.cast(rows @ tf.cast(kernel, dtype), tf.float32)
    return tf.reshape(result, tf.concat([tf.shape(inputs)[:-1], kernel.shape[1:]], 0))


class Affine(NamedTuple):
    """A linear layer as plain tensors: inputs x each kernel in turn + bias."""

    kernels: list[tf.Tensor]
    bias: tf.Tensor

    @classmethod
    def of(cls, layer: keras.layers.Dense) -> Affine:
        """A Dense layer's present weights."""
        return cls([tf.convert_to_tensor(layer.kernel)], tf.convert_to_tensor(layer.bias))

    def __call__(self, inputs: tf.Tensor, dtype: tf.DType = tf.float32) -> tf.Tensor:
        """[..., I] to [..., O]. `dtype` is that of the first product."""
        for kernel in self.kernels:
            inputs, dtype = product(inputs, kernel, dtype), tf.float32
        return inputs + self.bias


class Started(NamedTuple):
    """An `Affine` after its first product. Rows can be averaged here or at the end alike."""

    values: tf.Tensor
    rest: Affine

    def finish(self) -> tf.Tensor:
        """Applies the remaining kernels and the bias."""
        return self.rest(self.values)


def start_together(
    maps: Mapping[str, Affine], inputs: tf.Tensor, dtype: tf.DType
) -> dict[str, Started]:
    """Applies the first kernels of several to `inputs` [..., I] in one product, which is faster."""
    if not maps:
        return {}
    firsts = [affine.kernels[0] for affine in maps.values()]
    joined = product(inputs, tf.concat(firsts, 1), dtype)
    parts = tf.split(joined, [kernel.shape[1] for kernel in firsts], -1)
    return {
        name: Started(part, Affine(affine.kernels[1:], affine.bias))
        for (name, affine), part in zip(maps.items(), parts, strict=True)
    }
