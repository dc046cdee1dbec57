"""Scene graphs learnt from images and their captions, with no box labels."""

from typing import Any

from wsgg.utils import runtime
from wsgg.utils.errors import UserError

__all__ = ["Entity", "Hit", "Model", "SceneGraph", "UserError", "load", "load_keras", "search"]


def __getattr__(name: str) -> Any:
    """Late, so that the commands don't wait for TensorFlow."""
    if name not in __all__:
        raise AttributeError(f"module 'wsgg' has no attribute {name!r}")
    if name in ("Hit", "search"):
        from wsgg.searching import api as searching

        return getattr(searching, name)
    with runtime.keeping_random_state(), runtime.as_guest():
        from wsgg import api

    return getattr(api, name)
