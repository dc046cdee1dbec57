"""One training step, on any number of replicas."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import tensorflow as tf

from wsgg.layers.dropout import Dropout
from wsgg.layers.mean import Mean
from wsgg.models.base.model import BaseModel, compiled
from wsgg.protos.pipeline_pb2 import TrainConfig
from wsgg.training import optimizers

Tensors = dict[str, tf.Tensor]


class StepResult(NamedTuple):
    """What one step reports."""

    losses: Tensors  # weighted, with "regularization" and "total", before the update
    learning_rate: tf.Tensor
    stop: tf.Tensor  # whether any worker asked to


class Step:
    """Computes a model's gradients and updates its weights. Make it in the strategy's scope."""

    def __init__(
        self, model: BaseModel, options: TrainConfig, seed: int, strategy: tf.distribute.Strategy
    ) -> None:
        self._model, self._options, self._seed, self._strategy = model, options, seed, strategy
        self._replicas = strategy.num_replicas_in_sync
        self._weights = {name: w.value for name, w in model.named_weights().items() if w.trainable}
        self._schedule = optimizers.schedule(options.learning_rate_schedule, options.max_steps)
        self.optimizer = optimizers.Updater(options.optimizer, self._weights)

        self.spec = model.batch_spec()
        count, flag = tf.TensorSpec([], tf.int64), tf.TensorSpec([], tf.bool)
        if self._replicas == 1:
            self._run = compiled(self.alone, input_signature=[[self.spec], count, count, flag])
        else:
            signature = [[self.spec] * len(strategy.extended.worker_devices), count, count, flag]
            self._run = tf.function(self._together, input_signature=signature, autograph=False)

    def __call__(self, batches: Sequence[Any], step: int, updates: int, stop: bool) -> StepResult:
        """Takes a batch for each local replica. `updates` counts the optimizer's steps so far."""
        return self._run(list(batches), step, updates, stop)

    def alone(
        self, batches: list[Any], step: tf.Tensor, updates: tf.Tensor, stop: tf.Tensor
    ) -> StepResult:
        """The step on one device, where all of it is one XLA program."""
        losses, gradients = self.gradients(batches[0], step)
        return StepResult(losses, self._update(gradients, step, updates), stop)

    def _together(
        self, batches: list[Any], step: tf.Tensor, updates: tf.Tensor, stop: tf.Tensor
    ) -> StepResult:
        """Three XLA programs per replica, with the sums over replicas between them."""

        def on_replica(batch: Any) -> StepResult:
            context = tf.distribute.get_replica_context()
            replica = context.replica_id_in_sync_group
            counts = compiled(self._counts)(batch, step, replica)
            counts, stops = context.all_reduce("SUM", (counts, tf.cast(stop, tf.float32)))
            results = compiled(self.gradients)(batch, step, replica, counts)
            losses, gradients = context.all_reduce("SUM", results)
            return StepResult(losses, compiled(self._update)(gradients, step, updates), stops > 0)

        own = iter(batches)
        shares = self._strategy.experimental_distribute_values_from_function(lambda _: next(own))
        reports = self._strategy.run(on_replica, (shares,))
        return self._strategy.experimental_local_results(reports)[0]

    def _losses(self, batch: Any, step: tf.Tensor, replica: tf.Tensor | int) -> dict[str, Mean]:
        return self._model(batch, dropout=Dropout(self._seed, step, replica)).losses

    def _counts(self, batch: Any, step: tf.Tensor, replica: tf.Tensor) -> Tensors:
        """What each loss divides by. XLA drops the rest of this forward pass."""
        losses = self._losses(batch, step, replica)
        return {name: loss.count for name, loss in losses.items() if self._model.trains(name)}

    def gradients(
        self,
        batch: Any,
        step: tf.Tensor,
        replica: tf.Tensor | int = 0,
        counts: Tensors | None = None,
    ) -> tuple[Tensors, Tensors]:
        """This replica's share of each loss and gradient, given the counts of all replicas."""
        model = self._model
        with tf.GradientTape() as tape:
            losses = {"regularization": model.regularization() / self._replicas}
            for name, loss in self._losses(batch, step, replica).items():
                losses[name] = tf.constant(0.0)  # Nothing is computed for a loss of no weight.
                if model.trains(name):
                    share = Mean(loss.total, counts[name]) if counts else loss
                    losses[name] = model.loss_weight(name) * share.value()
            losses["total"] = tf.add_n(list(losses.values()))
        found = tape.gradient(losses["total"], self._weights)
        return losses, {
            name: tf.zeros(weight.shape)
            if found[name] is None
            else tf.convert_to_tensor(found[name])
            for name, weight in self._weights.items()
        }

    def _update(self, gradients: Tensors, step: tf.Tensor, updates: tf.Tensor) -> tf.Tensor:
        if self._options.HasField("max_gradient_norm"):
            norm = self._options.max_gradient_norm
            gradients = {name: tf.clip_by_norm(value, norm) for name, value in gradients.items()}
        rate = tf.cast(self._schedule(step), tf.float32)
        self.optimizer.apply(gradients, rate, updates)
        return rate
