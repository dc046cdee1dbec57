"""A checkpoint is one .npz file of named arrays: renamed into place whole, checksummed by zip."""

import dataclasses
import pathlib
import zipfile
import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from wsgg.utils import files
from wsgg.utils.errors import UserError

FORMAT = 1  # of everything in a model folder
Arrays = dict[str, np.ndarray]


class DamagedError(UserError):
    pass


@dataclasses.dataclass(frozen=True)
class Checkpoint:
    step: int
    weights: Arrays
    optimizer: Arrays = dataclasses.field(default_factory=dict)
    updates: int = 0  # steps that the optimizer has seen; fewer than `step` if it was replaced
    recall: float = 0.0  # of a best checkpoint,
    validation: str = ""  # and a digest of the settings that it was measured with


_GROUPS = ("weights", "optimizer")


def write(path: pathlib.Path, checkpoint: Checkpoint) -> None:
    for name, value in (checkpoint.weights | checkpoint.optimizer).items():
        if not np.isfinite(value).all():
            raise UserError(f"{name} isn't finite at step {checkpoint.step}; {path} wasn't written")
    arrays = dict(vars(checkpoint))
    for group in _GROUPS:
        arrays |= {f"{group}/{name}": value for name, value in arrays.pop(group).items()}
    write_arrays(path, arrays)


def read(path: pathlib.Path) -> Checkpoint:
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


def write_arrays(path: pathlib.Path, arrays: Mapping[str, Any]) -> None:
    with files.atomic(path) as partial, partial.open("wb") as file:
        np.savez(file, format=FORMAT, **arrays)


def read_arrays(path: pathlib.Path) -> Arrays:
    with path.open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file))
            version = arrays.pop("format")
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, OSError) as error:
            raise DamagedError(f"{path} is damaged ({error})") from error
    if version > FORMAT:
        raise UserError(f"{path}: has format {version}, from a later wsgg; upgrade to read it")
    return arrays


def snapshot(variables: Mapping[str, Any]) -> Arrays:
    return {name: variable.numpy() for name, variable in variables.items()}


def mismatch(variables: Mapping[str, Any], arrays: Arrays) -> str | None:
    """Why the arrays aren't these variables' values, if they aren't."""
    for name, variable in variables.items():
        if name not in arrays:
            return f"it lacks {name}"
        if arrays[name].shape != tuple(variable.shape):
            return f"its {name} is {arrays[name].shape}, not {tuple(variable.shape)}"
    extra = sorted(arrays.keys() - variables.keys())
    return f"the config has no use for its {extra[0]}" if extra else None


def assign(variables: Mapping[str, Any], arrays: Arrays, source: object) -> None:
    if problem := mismatch(variables, arrays):
        raise UserError(f"{source}: the checkpoint is of another model: {problem}")
    for name, variable in variables.items():
        variable.assign(arrays[name])
