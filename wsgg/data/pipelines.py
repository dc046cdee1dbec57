"""What the tf.data pipelines share: their options, and orders that depend on a seed alone."""

import os

import numpy as np
import tensorflow as tf

# For a function that tf.data is to trace as it is. AutoGraph would take longer than the tracing.
as_written = tf.autograph.experimental.do_not_convert


def epochs(count: int, seed: int, first: int) -> tf.data.Dataset:
    """The int32 numbers under `count` without end, shuffled anew each time, from place `first`."""
    epoch, place = divmod(first, count)

    def shuffled(epoch: tf.Tensor) -> tf.data.Dataset:
        return tf.data.Dataset.from_tensor_slices(permutation(count, seed, epoch))

    return tf.data.Dataset.counter(epoch).flat_map(as_written(shuffled)).skip(place)


def permutation(count: int, seed: int, epoch: tf.Tensor) -> tf.Tensor:
    """int32 [count]: the numbers under `count`, in this epoch's order."""
    seeds = tf.stack([tf.constant(seed, tf.int64), epoch])
    return tf.random.experimental.stateless_shuffle(tf.range(count), seeds, "philox")


def spread(seed: int) -> tf.Tensor:
    """A random int64 for a seed, so that near seeds don't give near numbers."""
    return tf.constant(np.random.default_rng(seed).integers(2**63), tf.int64)


def plain_options() -> tf.data.Options:
    """No tuning: it costs more than it finds in a pipeline whose parallelism is already chosen."""
    options = tf.data.Options()
    options.autotune.enabled = False
    options.experimental_optimization.apply_default_optimizations = False
    options.experimental_optimization.inject_prefetch = False
    options.threading.max_intra_op_parallelism = 1
    # On the shared threads, reading would wait for the model's programs to end.
    options.threading.private_threadpool_size = os.cpu_count() or 1
    return options
