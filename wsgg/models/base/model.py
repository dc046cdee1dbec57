"""What the training loop needs of a model."""

import functools
from typing import Any, NamedTuple

import keras
import tensorflow as tf

from wsgg.models.cap2sg.losses import Mean

compiled = functools.partial(tf.function, jit_compile=True, autograph=False)


class Outputs(NamedTuple):
    losses: dict[str, Mean]  # before `Model.loss_weight`
    tensors: dict[str, Any]  # what they were computed from


class Model(keras.Model):
    """`model(batch, dropout=...)` gives `Outputs`. Every weight exists once it is constructed."""

    def batch_spec(self) -> Any:
        """Sizes are left open, so that Python traces once and only XLA sees each new shape."""
        raise NotImplementedError

    def loss_weight(self, name: str) -> float:
        raise NotImplementedError

    def regularization(self) -> tf.Tensor:
        raise NotImplementedError

    def trains(self, loss: str) -> bool:
        """Whether a loss can be other than zero in training."""
        return self.loss_weight(loss) > 0

    def named_weights(self) -> dict[str, keras.Variable]:
        """By their names in checkpoints: layer/weight."""
        return {"/".join(weight.path.split("/")[-2:]): weight for weight in self.weights}
