"""COCO's caption files."""

import pathlib
from collections.abc import Iterator

from wsgg.data.graph_lines import whole
from wsgg.sources import json_files
from wsgg.sources.image import Image
from wsgg.sources.unknown import ACCEPTED
from wsgg.utils.errors import UserError

KEYS = ("info", "licenses", "images", "annotations", "type", "categories")


def images(path: pathlib.Path) -> Iterator[Image]:
    """Each listed image with its file's name, and then each caption."""
    for number, entry in enumerate(json_files.items(path, "images.item"), 1):
        with json_files.layout(where := f"{path}: image {number}"):
            yield Image(whole(entry["id"]), where, file=entry.get("file_name", ""))
    yield from captions(path, "annotations.item")


def captions(path: pathlib.Path, prefix: str) -> Iterator[Image]:
    """Each caption as a part of its image. `prefix` is where they are, as in "annotations.item"."""
    for number, entry in enumerate(json_files.items(path, prefix), 1):
        if isinstance(entry, dict) and "bbox" in entry and "caption" not in entry:
            raise UserError(f"{path}: seems to be COCO's boxes, with no captions. {ACCEPTED}")
        with json_files.layout(where := f"{path}: caption {number}"):
            text = (entry["caption"] or "").strip()
            yield Image(whole(entry["image_id"]), where, captions=[text], is_part=True)
