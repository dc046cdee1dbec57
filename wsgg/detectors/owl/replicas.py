"""OWL-ViT's photo encoder at work, with a copy on each device."""

import functools
import itertools
import os
import pathlib
import threading
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from wsgg.detectors.owl import checkpoint, network, precision
from wsgg.detectors.owl.proposing import Proposer
from wsgg.utils import runtime

_GPU_BATCH = 16
_CORES_EACH = 4  # One photo can't keep more busy.


class Sighting(NamedTuple):
    """What the encoder makes of one picture."""

    every: tuple[np.ndarray, np.ndarray]  # as `Proposer.every_box`
    best: tuple[np.ndarray, ...]  # as `Proposer.best`


class Replicas:
    """Takes batches of square pictures, from any thread, to the devices in turn."""

    def __init__(
        self, folder: pathlib.Path, things: np.ndarray, bits: str | None, zoom: float
    ) -> None:
        """`bits` is a precision, or None for the fastest."""
        runtime.use_full_float32()
        self._devices, self.batch_size = devices()
        # With two batches for a device, one is on its way while the other is worked on.
        on_cores = (os.cpu_count() or 1) // _CORES_EACH if self.batch_size == 1 else 0
        self.threads = max(2 * len(self._devices), min(on_cores, 8))
        self._proposers = {}
        for device in self._devices:
            with tf.device(device):
                weights = checkpoint.Weights(folder)
                encoder = network.PhotoEncoder(weights, bits or precision.fastest(), zoom)
                self._proposers[device] = Proposer(encoder, things, jit_compile=True)
        self.side = encoder.side
        self._turns, self._lock = itertools.cycle(self._devices), threading.Lock()
        self._program = functools.cache(self._traced)

    def __call__(self, pictures: Sequence[np.ndarray]) -> list[Sighting]:
        """For up to `batch_size` arrays [side, side, 3]. Several are padded to that many."""
        size = 1 if len(pictures) == 1 else max(self.batch_size, len(pictures))
        with self._lock:
            program = self._program(device := next(self._turns), size)
        with tf.device(device):
            found = program(tf.constant(np.stack([*pictures, *[pictures[0]] * size][:size])))
        return tf.nest.map_structure(lambda each: each.numpy(), found[: len(pictures)])

    def _traced(self, device: str, size: int) -> Any:
        proposer = self._proposers[device]

        def see(pictures: tf.Tensor) -> list[Sighting]:
            each = zip(*map(tf.unstack, proposer.every_box(pictures)), strict=True)
            return [Sighting(own, proposer.best(*own)) for own in each]

        spec = tf.TensorSpec([size, self.side, self.side, 3], tf.uint8)
        with tf.device(device):
            return tf.function(see, autograph=False).get_concrete_function(spec)


def devices() -> tuple[list[str], int]:
    """Every GPU or else the processor, and how many pictures one takes at once."""
    gpus = [each.name for each in tf.config.list_logical_devices("GPU")]
    return (gpus, _GPU_BATCH) if gpus else (["/device:CPU:0"], 1)
