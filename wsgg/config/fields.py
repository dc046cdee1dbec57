"""Finds things in a config, and compares two. Nothing here changes one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from google.protobuf import text_format
from google.protobuf.message import Message

from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.protos.reader_pb2 import CaptionGraphReader

READERS = ("train_reader", "eval_reader", "test_reader")


def to_text(message: Message) -> str:
    """A config, or a section of one, as the text of a config file."""
    return text_format.MessageToString(message, as_utf8=True)


def model_options(pipeline: Pipeline) -> Any:
    """The section of whichever model the config has, or None."""
    return next((options for _, options in pipeline.model.ListFields()), None)


def model_name(pipeline: Pipeline) -> str:
    """The name that its model is registered under, such as "Cap2SG"; "" if it has none."""
    options = model_options(pipeline)
    return "" if options is None else options.DESCRIPTOR.name


def reader(pipeline: Pipeline, name: str) -> Any:
    """The options of one of READERS: for records, unless it reads scene graph files."""
    options = getattr(pipeline, name)
    return getattr(options, options.WhichOneof("reader") or "caption_graph_reader")


def record_readers(pipeline: Pipeline) -> list[CaptionGraphReader]:
    """The options of those READERS that the config has, and that read records."""
    present = (n for n in READERS if getattr(pipeline, n).HasField("caption_graph_reader"))
    return [reader(pipeline, name) for name in present]


def serving_reader(pipeline: Pipeline) -> CaptionGraphReader:
    """The reader whose settings prediction and export follow: the last that the config has."""
    return record_readers(pipeline)[-1]


def extractor(pipeline: Pipeline) -> str:
    """What made the features, or "" if no reader says."""
    return max((each.extractor for each in record_readers(pipeline)), default="")


def seed(pipeline: Pipeline) -> int:
    """The seed as an integer. The original's is a float, so these are its 32 bits."""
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
        elif field.is_repeated and field.enum_type:
            yield name, [field.enum_type.values_by_number[each].name for each in value]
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
