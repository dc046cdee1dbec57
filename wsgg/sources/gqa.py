"""GQA's scene graphs (Hudson and Manning, CVPR 2019)."""

import pathlib
from collections.abc import Iterator
from typing import Any

from wsgg.data.photo_files import Frame
from wsgg.sources import json_files, pixel_graphs
from wsgg.sources.pixel_graphs import PixelObject


def graphs(path: pathlib.Path, split: str) -> Iterator[tuple[dict[str, Any], str]]:
    """Each image's line, and its place."""
    for key, entry in json_files.pairs(path):
        with json_files.layout(where := f"{path}: image {key}"):
            objects, relations = {}, []
            for number, each in entry["objects"].items():
                box, own = pixel_graphs.corners(each), each.get("relations", [])
                objects[number] = PixelObject(each["name"], box, each.get("attributes", []))
                # Its files have a list here, and its documentation a map.
                for relation in own.values() if isinstance(own, dict) else own:
                    relations.append((number, relation["name"], str(relation["object"])))
            line = pixel_graphs.line(Frame(entry["width"], entry["height"]), objects, relations)
        yield {"id": int(key) if key.isdecimal() else key, "split": split} | line, where
