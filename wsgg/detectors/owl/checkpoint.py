"""Keras layers that start with OWL-ViT's published weights."""

import json
import pathlib

import keras
import numpy as np
import safetensors

from wsgg.detectors.owl import published
from wsgg.detectors.owl.precision import Linear
from wsgg.detectors.speed import FLOAT32
from wsgg.utils.errors import UserError


class Weights:
    """The weights in a folder, by the names that they were published under."""

    def __init__(self, folder: pathlib.Path) -> None:
        self.folder = folder
        try:
            self.config = json.loads((folder / "config.json").read_bytes())
            self._tensors = safetensors.safe_open(folder / published.WEIGHTS, "numpy")
        except (safetensors.SafetensorError, ValueError) as error:
            raise UserError(f"{folder}: its weights or its config are damaged: {error}") from error

    def __contains__(self, name: str) -> bool:
        return name in self._tensors.keys()  # noqa: SIM118  It isn't a dict.

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self:
            raise UserError(f"{self.folder}: its weights lack {name}, so they aren't OWL-ViT's")
        return self._tensors.get_tensor(name).astype(np.float32, copy=False)

    def linear(self, *names: str, precision: str = FLOAT32) -> Linear:
        """The linear layer of that name. Several become one, with their outputs side by side."""
        kernel = np.concatenate([self[f"{name}.weight"] for name in names])
        biases = [self[f"{name}.bias"] for name in names if f"{name}.bias" in self]
        bias = np.concatenate(biases) if biases else np.zeros(len(kernel), np.float32)
        return Linear(kernel.reshape(len(kernel), -1), bias, precision)

    def norm(self, name: str) -> keras.layers.LayerNormalization:
        """The layer normalisation of that name."""
        weights = [self[f"{name}.weight"], self[f"{name}.bias"]]
        layer = keras.layers.LayerNormalization(epsilon=1e-5)
        layer.build((None, None, len(weights[0])))
        layer.set_weights(weights)
        return layer
