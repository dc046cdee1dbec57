"""A checkpoint is one .npz file of named arrays: renamed into place whole, checksummed by zip."""

import dataclasses
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from wsgg.storage import migrations
from wsgg.utils import files, remote
from wsgg.utils.errors import UserError
from wsgg.utils.remote import AnyPath

Arrays = dict[str, np.ndarray]


class DamagedError(UserError):
    """A stored file that can't be read. An earlier one may do in its place."""


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    """A run's state at one step: its weights by their paths, and its optimizer's slots."""

    step: int
    weights: Arrays
    optimizer: Arrays = dataclasses.field(default_factory=dict)
    updates: int = 0  # steps that the optimizer has seen; fewer than `step` if it was replaced
    recall: float = 0.0  # of a best checkpoint,
    validation: str = ""  # and a digest of the settings that it was measured with
    format: int = migrations.FORMAT

    def restore(self, weights: Mapping[str, Any], source: object) -> None:
        """Gives a model's named weights their values. `source` is for messages."""
        arrays = migrations.weight_names(self.weights, self.format, weights)
        if problem := _mismatch(weights, arrays):
            raise UserError(f"{source}: the checkpoint is of another model: {problem}")
        for name, weight in weights.items():
            weight.assign(arrays[name])

    def restore_optimizer(self, slots: Mapping[str, Any]) -> bool:
        """The same for an optimizer's named slots. Returns whether it has values for just those."""
        arrays = migrations.weight_names(self.optimizer, self.format, slots)
        if _mismatch(slots, arrays):
            return False
        for name, slot in slots.items():
            slot.assign(arrays[name])
        return True


_GROUPS = ("weights", "optimizer")


def write(path: AnyPath, checkpoint: Checkpoint) -> None:
    """Writes it whole or not at all. One with a number that isn't finite is refused."""
    for name, value in (checkpoint.weights | checkpoint.optimizer).items():
        if not np.isfinite(value).all():
            raise UserError(f"{name} isn't finite at step {checkpoint.step}; {path} wasn't written")
    arrays = dict(vars(checkpoint))
    for group in _GROUPS:
        arrays |= {f"{group}/{name}": value for name, value in arrays.pop(group).items()}
    write_arrays(path, arrays)


def read(path: AnyPath) -> Checkpoint:
    """Reads a checkpoint of any format so far."""
    fields: dict[str, Any] = {group: {} for group in _GROUPS}
    for key, value in read_arrays(path).items():
        group, _, name = key.partition("/")
        if group in _GROUPS:
            fields[group][name] = value
        else:
            fields[key] = value.item()
    try:
        return Checkpoint(**fields)
    except TypeError as error:
        raise DamagedError(f"{path} is damaged: it isn't a checkpoint") from error


def write_arrays(path: AnyPath, arrays: Mapping[str, Any]) -> None:
    """Writes an .npz file whole or not at all. It has today's "format", unless the arrays say."""
    with files.atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, **{"format": migrations.FORMAT, **arrays})


def read_arrays(path: AnyPath) -> Arrays:
    """An .npz file's arrays, its "format" included. A later format than today's is refused."""
    with remote.local(path) as own, own.open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file))
            version = arrays["format"]
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, OSError) as error:
            raise DamagedError(f"{path} is damaged ({error})") from error
    if version > migrations.FORMAT:
        raise UserError(f"{path}: has format {version}, from a later wsgg; upgrade to read it")
    return arrays


def snapshot(variables: Mapping[str, Any]) -> Arrays:
    """The present values of named variables."""
    return {name: variable.numpy() for name, variable in variables.items()}


def _mismatch(variables: Mapping[str, Any], arrays: Arrays) -> str | None:
    """Why the arrays aren't these variables' values, if they aren't."""
    for name, variable in variables.items():
        if name not in arrays:
            return f"it lacks {name}"
        if arrays[name].shape != tuple(variable.shape):
            return f"its {name} is {arrays[name].shape}, not {tuple(variable.shape)}"
    extra = sorted(arrays.keys() - variables.keys())
    return f"the config has no use for its {extra[0]}" if extra else None
