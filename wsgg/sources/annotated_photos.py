"""Joins photos to what an annotation file says about them."""

import collections
import logging
import pathlib
from collections.abc import Collection, Mapping, Sequence

import numpy as np

from wsgg.data import photo_files
from wsgg.data.names import are_spellings
from wsgg.sources import formats
from wsgg.sources.columns import Named
from wsgg.sources.image import Image, check_same, joined
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)


def by_photo(
    paths: Sequence[str], photos: Mapping[str, pathlib.Path], columns: Named
) -> dict[str, Image]:
    """What the annotation files say of each of these photos that they mention, by its name."""
    if not paths:
        return {}
    rows: dict[str, list[Image]] = collections.defaultdict(list)
    names, hints = photo_files.names_of(photos), formats.Hints(columns, photos)
    for path in paths:
        own: dict[str, Image] = {}
        for image in formats.source(pathlib.Path(path), hints).images:
            if isinstance(image, Image) and (name := names.find(image.key.name, image.where)):
                first = own.setdefault(name, image)
                check_same(first, image, name, are_spellings(first.key.name, image.key.name))
                rows[name].append(image)
                check_same(rows[name][0], image, name)
    if not rows:
        raise UserError(
            f"{paths[0]}: no image has the name of a photo, such as {next(iter(photos))}"
        )
    return {name: joined(parts) for name, parts in rows.items()}


def boxes_by_photo(images: Mapping[str, Image], photos: Collection[str]) -> dict[str, np.ndarray]:
    """Each photo's distinct annotated boxes [N, 4], for the photos that have any."""
    every = ((name, _distinct_boxes(images[name])) for name in photos if name in images)
    if not (boxes := {name: own for name, own in every if len(own)}):
        raise UserError("--annotations has no boxes for these photos")
    if len(boxes) < len(photos):
        _log.info("Leaving out %d photos that have no annotated box", len(photos) - len(boxes))
    return boxes


def _distinct_boxes(image: Image) -> np.ndarray:
    """Sorted, so that their order says nothing about the annotations."""
    triples = image.annotations
    sides = [triples.subject_boxes, triples.object_boxes] if triples else []
    sides += [image.objects.boxes] if image.objects else []
    return np.unique(np.concatenate([np.zeros((0, 4)), *sides]).astype(np.float32), axis=0)
