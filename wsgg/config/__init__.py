"""Reading, overriding and comparing pipeline configs."""

import difflib
import glob
import os
import pathlib
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import Message

from wsgg.protos import model_pb2, reader_pb2
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.utils import files
from wsgg.utils.errors import UserError

READERS = ("train_reader", "eval_reader", "test_reader")
_RECIPES = pathlib.Path(__file__).parent.with_name("recipes")


def load(path: str | pathlib.Path) -> Pipeline:
    """Reads a config, with what it includes, and with its paths made absolute."""
    path = pathlib.Path(path)
    pipeline = expand(files.read_text(path, "config"), str(path), path.parent)
    _resolve_paths(pipeline, path.parent)
    return pipeline


def expand(text: str, source: str, folder: pathlib.Path = pathlib.Path()) -> Pipeline:
    """A config text with what it includes, and with its paths as they are written."""
    pipeline = Pipeline()
    for layer in _layers(text, source, folder):
        _merge(pipeline, layer)
    return pipeline


def override(pipeline: Pipeline, texts: Sequence[str]) -> Pipeline:
    """A copy with config texts merged in. A repeated field in a text replaces the old one."""
    merged = Pipeline()
    merged.CopyFrom(pipeline)
    for text in texts:
        layers = list(_layers(text, "--override", pathlib.Path()))
        folder = next((layer.data_dir for layer in layers[::-1] if layer.data_dir), "")
        if folder and merged.data_dir:
            _move_paths(merged, merged.data_dir, _resolve(folder, pathlib.Path()))
        for layer in layers:
            if folder:
                layer.data_dir = folder
            _resolve_paths(layer, pathlib.Path())
            _merge(merged, layer)
    return merged


def to_text(message: Message) -> str:
    return text_format.MessageToString(message, as_utf8=True)


def model_options(pipeline: Pipeline) -> model_pb2.Cap2SG:
    return pipeline.model.Extensions[model_pb2.Cap2SG.ext]


def glat_options(pipeline: Pipeline) -> model_pb2.Glat:
    return pipeline.model.Extensions[model_pb2.Glat.ext]


def is_glat(pipeline: Pipeline) -> bool:
    return pipeline.model.HasExtension(model_pb2.Glat.ext)


def graph_reader(pipeline: Pipeline, name: str) -> Any:
    """GLAT's can be of either kind."""
    options = getattr(pipeline, name)
    return getattr(options, options.WhichOneof("reader") or "scene_graph_reader")


def reader(pipeline: Pipeline, name: str) -> reader_pb2.CaptionGraphReader:
    return getattr(pipeline, name).caption_graph_reader


def serving_reader(pipeline: Pipeline) -> reader_pb2.CaptionGraphReader:
    """The reader whose settings prediction and export follow."""
    return reader(pipeline, next(n for n in READERS[::-1] if getattr(pipeline, n).ListFields()))


def extractor(pipeline: Pipeline) -> str:
    return max(reader(pipeline, name).extractor for name in READERS)


def set_extractor(pipeline: Pipeline, identity: str) -> None:
    for name in READERS:
        if identity and getattr(pipeline, name).HasField("caption_graph_reader"):
            reader(pipeline, name).extractor = identity


def detections(pipeline: Pipeline) -> bool | None:
    """None if no reader says."""
    readers = (reader(pipeline, name) for name in READERS)
    return next((each.detections for each in readers if each.HasField("detections")), None)


def set_detections(pipeline: Pipeline, are_read: bool | None) -> None:
    for name in READERS:
        if are_read is not None and getattr(pipeline, name).HasField("caption_graph_reader"):
            reader(pipeline, name).detections = are_read


def set_test_input(pipeline: Pipeline, pattern: str) -> None:
    """With the kind and the settings of the last reader that the config has."""
    last = next(getattr(pipeline, n) for n in READERS[::-1] if getattr(pipeline, n).ListFields())
    pipeline.test_reader.CopyFrom(last)
    graph_reader(pipeline, "test_reader").input_pattern[:] = [pattern]


def seed(pipeline: Pipeline) -> int:
    """The original's seed is a float: its 32 bits."""
    return int(np.float32(pipeline.seed).view(np.uint32))


def settings(message: Message, prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Yields (dotted name, value) for all that is set or has a default. A section is True."""
    present: dict[Any, Any] = dict(message.ListFields())
    defaults = [
        f for f in message.DESCRIPTOR.fields if f.has_default_value or f.type == f.TYPE_BOOL
    ]
    for field in dict.fromkeys([*present, *defaults]):
        if field.is_extension:
            yield from settings(present[field], prefix)
            continue
        name, value = prefix + field.name, getattr(message, field.name)
        if field.message_type:
            yield name, True
            yield from settings(value, f"{name}.")
        elif field.is_repeated:
            yield name, list(value)
        elif field.enum_type:
            yield name, field.enum_type.values_by_number[value].name
        else:
            yield name, float(str(np.float32(value))) if isinstance(value, float) else value


def differences(old: Pipeline, new: Pipeline) -> dict[str, str]:
    """Maps each changed setting to "old -> new"."""
    before, after = dict(settings(old)), dict(settings(new))
    return {
        name: f"{before.get(name, 'unset')} -> {after.get(name, 'unset')}"
        for name in before | after
        if before.get(name) != after.get(name)
    }


def _parse(text: str, source: str) -> Pipeline:
    try:
        return text_format.Merge(text, Pipeline())
    except text_format.ParseError as error:
        raise UserError(f"{source}:{error}{_suggestion(str(error))}") from error


def _layers(
    text: str, source: str, folder: pathlib.Path, above: tuple[str, ...] = ()
) -> Iterator[Pipeline]:
    """What a text includes, and then the text itself."""
    own = _parse(text, source)
    for name in own.include:
        is_recipe = re.fullmatch(r"\w+", name)
        path = _RECIPES / f"{name}.pbtxt" if is_recipe else pathlib.Path(_resolve(name, folder))
        if is_recipe and not path.exists():
            known = ", ".join(sorted(recipe.stem for recipe in _RECIPES.glob("*.pbtxt")))
            raise UserError(f"{source}: includes {name!r}; the recipes are {known}")
        if str(path) in above:
            raise UserError(f"{source}: {name} includes itself")
        included = files.read_text(path, f"config that {source} includes")
        yield from _layers(included, str(path), path.parent, (*above, str(path)))
    own.ClearField("include")
    yield own


def _merge(target: Pipeline, layer: Pipeline) -> None:
    for name in layer.unset:
        *sections, last = name.split(".")
        try:
            message: Any = target
            for section in sections:
                message = _section(message, section)
            message.ClearField(last)
        except (AttributeError, ValueError) as error:
            raise UserError(f"config: unset names {name!r}, which isn't a field") from error
    _clear_repeated(target, layer)
    target.MergeFrom(layer)
    target.ClearField("unset")


def _section(message: Any, name: str) -> Any:
    """As in `settings`, "model" stands for its extension."""
    if name == "model":
        return glat_options(message) if is_glat(message) else model_options(message)
    return getattr(message, name)


def _suggestion(error: str) -> str:
    unknown = re.search(r'type "(.+)" has no field named "(.+)"', error)
    if not unknown:
        return ""
    message = Pipeline.DESCRIPTOR.file.pool.FindMessageTypeByName(unknown[1])
    close = difflib.get_close_matches(unknown[2], list(message.fields_by_name), n=1)
    return f' Did you mean "{close[0]}"?' if close else ""


def _clear_repeated(target: Any, changes: Message) -> None:
    for field, value in changes.ListFields():
        if field.is_repeated:
            target.ClearField(field.name)
        elif field.is_extension:
            _clear_repeated(target.Extensions[field], value)
        elif field.message_type:
            _clear_repeated(getattr(target, field.name), value)


def _resolve_paths(pipeline: Pipeline, folder: pathlib.Path) -> None:
    tuning = glat_options(pipeline).fine_tune
    for name in "glat_dir", "perception_dir":  # Models aren't data, so these aren't in data_dir.
        if getattr(tuning, name):
            setattr(tuning, name, _resolve(getattr(tuning, name), folder))
    if not pipeline.data_dir:
        _change_paths(pipeline, lambda path, _: _resolve(path, folder))
        return
    own = pipeline.data_dir == "."
    data = pipeline.data_dir = (
        os.path.abspath(folder) if own else _resolve(pipeline.data_dir, folder)
    )

    def resolve(path: str, quote: Callable[[str], str]) -> str:
        return os.path.join(quote(data), _local(path))

    _change_paths(pipeline, resolve)


def _move_paths(pipeline: Pipeline, old: str, new: str) -> None:
    def move(path: str, quote: Callable[[str], str]) -> str:
        inside = path.startswith(quote(old) + os.sep)
        return quote(new) + path.removeprefix(quote(old)) if inside else path

    _change_paths(pipeline, move)


def _change_paths(message: Message, change: Callable[[str, Callable[[str], str]], str]) -> None:
    """`change` takes a path, and what quotes a folder's name for it: some paths are patterns."""
    for field, value in message.ListFields():
        if field.message_type:
            _change_paths(value, change)
        elif field.name == "input_pattern":
            value[:] = [change(pattern, glob.escape) for pattern in value]
        elif field.name.endswith("_file") and value:
            setattr(message, field.name, change(value, str))


def _local(path: str) -> str:
    if "://" in path:
        raise UserError(f"{path}: only local files are read; copy or mount it")
    return os.path.expanduser(path)


def _resolve(path: str, folder: pathlib.Path) -> str:
    """Relative to the working directory, as in the original, unless only `folder` has it."""
    path = _local(path)
    beside = not glob.glob(path) and glob.glob(path, root_dir=folder)
    return os.path.abspath(folder / path if beside else path)
