"""The original's optimizers, on the very kernels that TensorFlow 1 used, and their schedules.

Keras's differ (RMSProp starts from zero, Adagrad has an epsilon), and under a strategy they can't
be compiled. Here every replica applies the same summed gradient to its own copy.
"""

import keras
import tensorflow as tf

from wsgg.protos import optimizer_pb2


def schedule(
    options: optimizer_pb2.LearningRateSchedule, max_steps: int
) -> keras.optimizers.schedules.LearningRateSchedule:
    """The rate at each step. It depends on the config alone, so a resumed run has the same."""
    schedules = keras.optimizers.schedules
    if options.HasField("piecewise_constant_decay"):
        steps = options.piecewise_constant_decay
        if not steps.boundaries:
            return schedules.ExponentialDecay(steps.values[0], 1, 1.0)
        return schedules.PiecewiseConstantDecay(list(steps.boundaries), list(steps.values))
    kind = str(options.WhichOneof("schedule"))
    chosen = getattr(options, kind)
    settings = {field.name: getattr(chosen, field.name) for field in chosen.DESCRIPTOR.fields}
    if kind == "exponential_decay":
        return schedules.ExponentialDecay(**settings)
    if not (chosen.end_learning_rate or chosen.cycle):  # Steps at a rate of 0 would do nothing.
        settings["decay_steps"] = max(chosen.decay_steps, max_steps)
    return schedules.PolynomialDecay(**settings)


def initial_slots(options: optimizer_pb2.Optimizer) -> dict[str, float]:
    """What the optimizer keeps per weight, in TensorFlow 1's order, and where each starts."""
    if options.HasField("adam"):
        return {"m": 0.0, "v": 0.0}
    if options.HasField("adagrad"):
        return {"accum": options.adagrad.initial_accumulator_value}
    return {"ms": 1.0, **({"mg": 0.0} if options.rmsprop.centered else {}), "mom": 0.0}


class Updater:
    """Applies the config's optimizer to named weights, and holds its state for each."""

    def __init__(self, options: optimizer_pb2.Optimizer, weights: dict[str, tf.Variable]) -> None:
        self._options, self._weights = options, weights
        self._slots = {
            name: {
                slot: tf.Variable(tf.fill(weight.shape, start), trainable=False)
                for slot, start in initial_slots(options).items()
            }
            for name, weight in weights.items()
        }

    def named_slots(self) -> dict[str, tf.Variable]:
        """Its state, by the names in checkpoints: the weight's path, then the slot's name."""
        return {
            f"{name}/{slot}": variable
            for name, slots in self._slots.items()
            for slot, variable in slots.items()
        }

    def apply(self, gradients: dict[str, tf.Tensor], rate: tf.Tensor, updates: tf.Tensor) -> None:
        """Updates each weight by its gradient. `updates` counts the earlier calls."""
        adam, rmsprop = self._options.adam, self._options.rmsprop
        if self._options.HasField("adam"):
            power = tf.cast(updates + 1, tf.float32)
            kernel = tf.raw_ops.ResourceApplyAdam
            settings = {"beta1": adam.beta1, "beta2": adam.beta2, "epsilon": adam.epsilon}
            settings |= {"beta1_power": adam.beta1**power, "beta2_power": adam.beta2**power}
        elif self._options.HasField("adagrad"):
            kernel, settings = tf.raw_ops.ResourceApplyAdagrad, {}
        else:
            kernel = tf.raw_ops.ResourceApplyRMSProp
            if rmsprop.centered:
                kernel = tf.raw_ops.ResourceApplyCenteredRMSProp
            settings = {"rho": rmsprop.decay, "momentum": rmsprop.momentum}
            settings |= {"epsilon": rmsprop.epsilon}
        for name, gradient in gradients.items():
            slots = {slot: variable.handle for slot, variable in self._slots[name].items()}
            kernel(var=self._weights[name].handle, grad=gradient, lr=rate, **slots, **settings)
