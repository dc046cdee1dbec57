"""Section 3.5, sequential context: an LSTM reads a triple, one word at a time.

step  visual input  word input  predicts
1     subject box   -           subject
2     object box    subject     object
3     -             object      predicate
4     -             predicate   whether the triple is real
"""

from typing import NamedTuple

import keras
import tensorflow as tf

from wsgg.layers.dropout import Dropout
from wsgg.layers.linear import dense, product


class KeepProbs(NamedTuple):
    """The LSTM's dropout, as the probability of keeping a number in each place."""

    input: float
    output: float
    state: float


def lstm_step(gates: tf.Tensor, cell: tf.Tensor | float) -> tuple[tf.Tensor, tf.Tensor]:
    """The next (hidden, cell) state. TensorFlow 1's gate order and forget bias, not Keras's."""
    input_, candidate, forget, output = tf.split(gates, 4, -1)
    cell = cell * tf.sigmoid(forget + 1.0) + tf.sigmoid(input_) * tf.tanh(candidate)
    return tf.tanh(cell) * tf.sigmoid(output), cell


def other_proposals(proposals: tf.Tensor, counts: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    """For each of `proposals`, another of its image's `counts`, chosen by a draw in [0, 1)."""
    others = tf.maximum(counts - 1, 1)
    offsets = 1 + tf.minimum(tf.cast(draws * tf.cast(others, tf.float32), tf.int32), others - 1)
    return (proposals + offsets) % tf.maximum(counts, 1)


class TripleLSTM(keras.layers.Layer):
    """The LSTM as it is trained, on the true words. beam.py searches with its weights."""

    def __init__(
        self,
        visual_width: int,
        word_width: int,
        units: int,
        keep: KeepProbs,
        visual_dtype: tf.DType,
    ) -> None:
        super().__init__(name="sequential")
        self.keep, self.visual_dtype = keep, visual_dtype
        self.rows = (visual_width, word_width, units)
        with keras.name_scope(self.name):
            self.cell = dense("lstm", sum(self.rows), 4 * units, "glorot_uniform")
            self.to_words = None
            if units != word_width:
                self.to_words = dense("lstm_words", units, word_width, "glorot_normal")
            self.to_logit = dense("triple_logits", units, 1, "glorot_normal")
        self.built = True

    def kernels(self) -> list[tf.Tensor]:
        """The cell's kernel, split into its rows for the visual input, the word and the state."""
        return tf.split(self.cell.kernel, list(self.rows))

    def call(
        self, visuals: tf.Tensor, words: tf.Tensor, *, dropout: Dropout
    ) -> tuple[list[tf.Tensor], tf.Tensor]:
        """Visuals [2, K, D] and words [3, K, W] to steps 1 to 3's outputs and step 4's logit."""
        visual_kernel, word_kernel, hidden_kernel = self.kernels()
        seen = product(dropout(visuals, self.keep.input), visual_kernel, self.visual_dtype)
        read = product(dropout(words, self.keep.input), word_kernel)
        seen, read = tf.unstack(seen, 2), tf.unstack(read, 3)

        outputs, hidden, cell = [], None, 0.0
        for gates in seen[0], seen[1] + read[0], read[1], read[2]:
            if hidden is not None:
                gates += dropout(hidden, self.keep.state) @ hidden_kernel
            hidden, cell = lstm_step(gates + self.cell.bias, cell)
            outputs.append(dropout(hidden, self.keep.output))
        return outputs[:3], self.to_logit(outputs[3])[:, 0]
