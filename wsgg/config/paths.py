"""Makes a config's paths absolute, so that it means the same from any working directory."""

import copy
import glob
import os
from collections.abc import Callable

from google.protobuf.message import Message

from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.utils import remote

Quote = Callable[[str], str]  # how a folder's name is written in a path: some paths are patterns


def make_absolute(pipeline: Pipeline, folder: str) -> None:
    """For a config that is being read from `folder`.

    A field that ends in "_dir" names a model, which isn't data and so isn't in data_dir.
    """
    _change(pipeline.model, ("_dir",), lambda path, _: absolute(path, folder))
    if pipeline.data_dir:
        own = pipeline.data_dir == "."
        data = pipeline.data_dir = absolute(folder) if own else absolute(pipeline.data_dir, folder)
        _change_data(pipeline, lambda path, quote: _inside(quote(data), path))
    else:
        _change_data(pipeline, lambda path, _: absolute(path, folder))


def move(pipeline: Pipeline, old: str, new: str) -> None:
    """Points the paths that are in the folder `old` to the folder `new`."""

    def moved(path: str, quote: Quote) -> str:
        is_inside = path.startswith(f"{quote(old)}/")
        return quote(new) + path.removeprefix(quote(old)) if is_inside else path

    _change_data(pipeline, moved)


def without_folders(pipeline: Pipeline) -> Pipeline:
    """A copy with only the last part of each data path, to give to others."""
    bare = copy.deepcopy(pipeline)
    _change_data(bare, lambda path, _: os.path.basename(path))
    bare.data_dir = "."
    bare.eval_config.ClearField("photos_dir")
    return bare


def absolute(path: str, folder: str = ".") -> str:
    """Relative to the working directory, as in the original, unless only `folder` has it."""
    path = os.path.expanduser(path)
    if not (remote.is_uri(path) or os.path.isabs(path) or glob.glob(path)):
        if remote.is_uri(folder):
            if remote.matches(_inside(glob.escape(folder), path)):
                path = _inside(folder, path)
        elif glob.glob(path, root_dir=folder):
            path = _inside(folder, path)
    return remote.normalized(path) if remote.is_uri(path) else os.path.abspath(path)


def _inside(folder: str, path: str) -> str:
    if remote.is_uri(path):
        return path
    joined = os.path.join(folder, os.path.expanduser(path))
    return remote.normalized(joined) if remote.is_uri(joined) else joined


def _change_data(pipeline: Pipeline, change: Callable[[str, Quote], str]) -> None:
    _change(pipeline, ("_file", "input_pattern"), change)


def _change(
    message: Message, endings: tuple[str, ...], change: Callable[[str, Quote], str]
) -> None:
    for field, value in message.ListFields():
        if field.message_type:
            _change(value, endings, change)
        elif field.name.endswith(endings) and field.is_repeated:
            value[:] = [change(pattern, glob.escape) for pattern in value]
        elif field.name.endswith(endings) and value:
            setattr(message, field.name, change(value, str))
