"""Reads a config, and merges what it includes and what overrides it."""

import copy
import difflib
import pathlib
import re
from collections.abc import Iterator, Sequence
from typing import Any

from google.protobuf import text_format
from google.protobuf.message import Message

from wsgg.config import fields, paths, spellings
from wsgg.protos import glat_pb2, open_vocabulary_pb2  # noqa: F401  So that configs can name them.
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.utils import files, remote
from wsgg.utils.errors import UserError

_RECIPES = pathlib.Path(__file__).parent.with_name("recipes")


def load(path: str | remote.AnyPath) -> Pipeline:
    """Reads a config file, with what it includes, and with its paths made absolute."""
    folder = str(remote.as_path(path).parent)
    pipeline = expand(files.read_text(path, "config"), str(path), folder)
    paths.make_absolute(pipeline, folder)
    return pipeline


def expand(text: str, source: str, folder: str = ".") -> Pipeline:
    """A config text with what it includes, and with its paths as they are written."""
    pipeline = Pipeline()
    for layer in _layers(text, source, folder):
        _merge(pipeline, layer)
    return pipeline


def override(pipeline: Pipeline, texts: Sequence[str]) -> Pipeline:
    """A copy with config texts merged in. A repeated field in a text replaces the old one."""
    merged = copy.deepcopy(pipeline)
    for text in texts:
        layers = list(_layers(text, "--override", "."))
        folder = next((layer.data_dir for layer in layers[::-1] if layer.data_dir), "")
        if folder and merged.data_dir:
            paths.move(merged, merged.data_dir, paths.absolute(folder))
        for layer in layers:
            if folder:
                layer.data_dir = folder
            paths.make_absolute(layer, ".")
            _merge(merged, layer)
    return merged


def _parse(text: str, source: str) -> Pipeline:
    try:
        return text_format.Merge(text, Pipeline())
    except text_format.ParseError as error:
        if unknown := re.search(r'Extension "(.+)" not registered', str(error)):
            advice = "for one of your own, name its module with --imports"
            raise UserError(f"{source}: there is no model [{unknown[1]}]; {advice}") from error
        raise UserError(f"{source}:{error}{_suggestion(str(error))}") from error


def _layers(text: str, source: str, folder: str, above: tuple[str, ...] = ()) -> Iterator[Pipeline]:
    """What a text includes, and then the text itself."""
    own = _parse(text, source)
    for name in own.include:
        is_recipe = re.fullmatch(r"\w+", name)
        path = (
            _RECIPES / f"{name}.pbtxt"
            if is_recipe
            else remote.as_path(paths.absolute(name, folder))
        )
        if is_recipe and not path.exists():
            known = ", ".join(sorted(recipe.stem for recipe in _RECIPES.glob("*.pbtxt")))
            raise UserError(f"{source}: includes {name!r}; the recipes are {known}")
        if str(path) in above:
            raise UserError(f"{source}: {name} includes itself")
        included = files.read_text(path, f"config that {source} includes")
        yield from _layers(included, str(path), str(path.parent), (*above, str(path)))
    own.ClearField("include")
    yield own


def _merge(target: Pipeline, layer: Pipeline) -> None:
    for name in layer.unset:
        *sections, last = name.split(".")
        try:
            message: Any = target
            for section in sections:
                message = (
                    fields.model_options(message)
                    if section == "model"
                    else getattr(message, section)
                )
            message.ClearField(last)
        except (AttributeError, ValueError) as error:
            raise UserError(f"config: unset names {name!r}, which isn't a field") from error
    spellings.respell(target.model, layer.model)
    _switch_model(target, layer)
    _clear_repeated(target, layer)
    target.MergeFrom(layer)
    target.ClearField("unset")


def _switch_model(target: Pipeline, layer: Pipeline) -> None:
    """A layer that names another model replaces the earlier one, and keeps only its words."""
    if len(named := layer.model.ListFields()) > 1:
        both = " and ".join(f"[{field.full_name}]" for field, _ in named)
        raise UserError(f"config: model has both {both}")
    earlier, later = fields.model_options(target), fields.model_options(layer)
    if earlier is None or later is None or type(earlier) is type(later):
        return
    words = copy.deepcopy(getattr(earlier, "preprocess_options", None))
    target.ClearField("model")
    if words is not None and hasattr(later, "preprocess_options"):
        target.model.Extensions[later.ext].preprocess_options.CopyFrom(words)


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
