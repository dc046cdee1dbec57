"""Reads pickles of NumPy arrays and plain containers. No file can make it run code."""

import collections
import math
import pathlib
import pickle
from typing import Any

import numpy as np

from wsgg.utils import files
from wsgg.utils.errors import UserError


class _Type:
    """Stands for numpy.dtype, whose own state could pass raw bytes off as Python objects."""

    def __init__(self, code: str, *_: object) -> None:
        self.dtype = np.dtype(str(code))
        if self.dtype.kind not in "biufOSU":
            raise pickle.UnpicklingError(f"it holds arrays of {self.dtype}")

    def __setstate__(self, state: tuple) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


class _Array(np.ndarray):
    def __setstate__(self, state: Any) -> None:
        *_, shape, kind, is_fortran, data = state
        if kind.dtype.hasobject and len(data) != math.prod(shape):
            raise pickle.UnpicklingError("an array is shorter than its shape")
        super().__setstate__((1, shape, np.dtype(kind.dtype), is_fortran, data))


def _from_bytes(data: Any, kind: _Type, shape: tuple = (), order: Any = "C") -> np.ndarray:
    """NumPy refuses to make Python objects this way."""
    data = data.encode("latin1") if isinstance(data, str) else data
    return np.frombuffer(data, kind.dtype).reshape(shape, order=order).view(_Array)


def _allowed() -> dict[str, Any]:
    plain = [set, frozenset, list, dict, int, float, collections.OrderedDict]
    return {f"{k.__module__}.{k.__name__}": k for k in [*plain, collections.defaultdict]} | {
        "_codecs.encode": lambda text, _: text.encode("latin1"),
        "builtins.bytes": lambda: b"",
        "numpy.dtype": _Type,
        "numpy.ndarray": None,  # named, but never called
        "numpy.core.multiarray._reconstruct": lambda *_: _Array(0),
        "numpy.core.multiarray.scalar": lambda kind, data: _from_bytes(data, kind).item(),
        "numpy.core.numeric._frombuffer": lambda *parts: _from_bytes(*parts),
    }


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        key = f"{module}.{name}".replace("._core.", ".core.").replace("__builtin__", "builtins")
        if key not in (allowed := _allowed()):
            raise pickle.UnpicklingError(f"it calls for {module}.{name}, which isn't allowed")
        return allowed[key]


def load(path: pathlib.Path) -> Any:
    """The pickle's contents. One that holds anything but plain data is refused."""
    with files.reading(path, "pickle"), path.open("rb") as file:
        try:
            return _Unpickler(file, encoding="latin1").load()
        except Exception as error:  # A damaged pickle can raise anything.
            raise UserError(f"{path}: isn't a pickle of plain data: {error}") from error
