"""What Visual Genome's, GQA's and PSG's graphs share: objects by id, and boxes in pixels."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from wsgg.data.photo_files import Frame
from wsgg.data.scene_graphs import normalize, plain


class PixelObject(NamedTuple):
    """An annotated object."""

    name: str
    corners: Sequence[float]  # top, left, bottom, right
    attributes: Sequence[str] = ()


def corners(thing: Mapping[str, Any]) -> list[float]:
    """From x, y, w and h."""
    return [thing["y"], thing["x"], thing["y"] + thing["h"], thing["x"] + thing["w"]]


def line(
    frame: Frame, objects: Mapping[Any, PixelObject], relations: Iterable[tuple[Any, str, Any]]
) -> dict[str, Any]:
    """The keys of scene graph JSON Lines but the id. What has no name or no ends is left out."""
    named = {key: each for key, each in objects.items() if plain(each.name)}
    places = {key: place for place, key in enumerate(named)}
    pixels = np.reshape([each.corners for each in named.values()], (-1, 2, 2))
    boxes = frame.upright(np.sort(pixels, axis=1).reshape(-1, 4)).tolist()
    width, height = frame.upright_size
    return {
        "width": width,
        "height": height,
        "objects": [
            {"name": normalize(name), "box": box, "attributes": list(map(normalize, attributes))}
            for (name, _, attributes), box in zip(named.values(), boxes, strict=True)
        ],
        "relations": [
            {"subject": places[s], "predicate": normalize(predicate), "object": places[o]}
            for s, predicate, o in relations
            if s in places and o in places and plain(predicate)
        ],
    }
