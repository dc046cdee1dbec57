"""Times GLAT's layer against a Keras transformer of the same size, both compiled by XLA.

python -m tools.benchmark_glat
"""

import statistics
import time
from collections.abc import Callable
from typing import Any

from wsgg.utils import runtime

runtime.configure()

import keras  # noqa: E402
import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402

from wsgg.layers.glat import GLAT  # noqa: E402

# Width, layers, head width and feed-forward width; then graphs x nodes.
_SIZES = {"small": (128, 3, 16, 256), "paper": (300, 6, 64, 300)}
_BATCHES = ((32, 28), (16, 128))
_ROUNDS = 15


def models(width: int, depth: int, head_width: int, inner: int) -> list[keras.Model]:
    """The GLAT layer, and a Keras transformer of the same size."""
    layers = keras.layers
    nodes, real = keras.Input([None, width]), keras.Input([None], dtype="bool")
    edges = [keras.Input([None, None], dtype="bool") for _ in range(2)]
    glat = GLAT(depth, head_width=head_width, feed_forward_width=inner, dropout=0)
    x = nodes
    for _ in range(depth):
        normal = layers.LayerNormalization()(x)
        attention = layers.MultiHeadAttention(8, head_width)
        x = x + attention(normal, normal, attention_mask=real[:, None])
        wide = layers.Dense(inner)(layers.LayerNormalization()(x))
        x = x + layers.Dense(width)(keras.ops.gelu(wide, approximate=True))
    results = glat(nodes, *edges, mask=real), layers.LayerNormalization()(x)
    return [keras.Model([nodes, real, *edges], result) for result in results]


def programs(model: keras.Model) -> dict[str, Callable[[list], Any]]:
    """A model's training step and its inference, compiled."""
    optimizer = keras.optimizers.Adam(1e-6)
    optimizer.build(model.trainable_weights)

    def train(inputs: list) -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(model(inputs) * inputs[0])
        optimizer.apply(tape.gradient(loss, model.trainable_weights))
        return loss

    functions = {"training": train, "inference": model.__call__}
    return {name: tf.function(each, jit_compile=True) for name, each in functions.items()}


def main() -> None:
    """Runs the tool with its arguments."""
    rng = np.random.default_rng(0)
    for name, size in _SIZES.items():
        both = [programs(model) for model in models(*size)]
        for graphs, nodes in _BATCHES:
            arrays: list = [rng.standard_normal((graphs, nodes, size[0]), np.float32)]
            arrays += [
                rng.random((graphs, nodes)) < 0.9,
                *(rng.random((2, graphs, nodes, nodes)) < 0.05),
            ]
            inputs = [tf.constant(each) for each in arrays]
            for work in both[0]:
                times: list[list[float]] = [[], []]
                for _ in range(_ROUNDS):  # In turns, so that both meet the same machine.
                    for own, program in zip(times, both, strict=True):
                        start = time.perf_counter()
                        program[work](inputs).numpy()
                        own.append(1e3 * (time.perf_counter() - start))
                ours, plain = map(statistics.median, times)
                figures = f"{ours:.1f} ms against {plain:.1f}: {ours / plain:.2f} times"
                print(f"{name}, {graphs} x {nodes}, {work}: {figures}", flush=True)


if __name__ == "__main__":
    main()
