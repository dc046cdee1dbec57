"""Pipeline configs: reading them, and finding things in them. See docs/configs.md."""

from wsgg.config.fields import (
    READERS,
    differences,
    extractor,
    model_name,
    model_options,
    reader,
    record_readers,
    seed,
    serving_reader,
    settings,
    to_text,
)
from wsgg.config.merging import expand, load, override

__all__ = [
    "READERS",
    "differences",
    "expand",
    "extractor",
    "load",
    "model_name",
    "model_options",
    "override",
    "reader",
    "record_readers",
    "seed",
    "serving_reader",
    "settings",
    "to_text",
]
