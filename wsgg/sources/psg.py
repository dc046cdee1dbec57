"""The Panoptic Scene Graph data set (Yang et al., ECCV 2022), by its boxes and not its masks."""

import pathlib
from collections.abc import Iterator
from typing import Any

from wsgg.data.photo_files import Frame
from wsgg.sources import json_files, pixel_graphs
from wsgg.sources.pixel_graphs import PixelObject

KEYS = ("data", "thing_classes", "stuff_classes", "predicate_classes", "test_image_ids")


def classes(path: pathlib.Path) -> tuple[list[str], list[str]]:
    """The objects' names, things before stuff as its categories count them, and the predicates."""
    things, stuff, predicates = (json_files.first(path, key) or [] for key in KEYS[1:4])
    return [*things, *stuff], predicates


def graphs(path: pathlib.Path) -> Iterator[tuple[dict[str, Any], str]]:
    """Each image's line, and its place."""
    names, predicates = classes(path)
    tests = set(map(str, json_files.first(path, "test_image_ids") or []))
    for number, entry in enumerate(json_files.items(path, "data.item"), 1):
        with json_files.layout(where := f"{path}: image {number}"):
            objects = {}
            for place, each in enumerate(entry["annotations"]):
                left, top, right, bottom = each["bbox"]
                objects[place] = PixelObject(names[each["category_id"]], [top, left, bottom, right])
            relations = [(s, predicates[kind], o) for s, o, kind in entry.get("relations", [])]
            line = pixel_graphs.line(Frame(entry["width"], entry["height"]), objects, relations)
            key = str(entry["image_id"])
            line |= {"file": entry["file_name"], "split": "test" if key in tests else "train"}
        yield {"id": int(key) if key.isdecimal() else key} | line, where
