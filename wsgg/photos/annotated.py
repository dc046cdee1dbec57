"""Joins photos to what an annotation file says about them."""

import pathlib
from collections.abc import Collection, Iterable, Sequence

import numpy as np

from wsgg.errors import UserError
from wsgg.names import Names
from wsgg.sources import formats
from wsgg.sources.image import Image


def photo_of(image: Image, photos: Names) -> str | None:
    return photos.find(image.file or str(image.id), image.where)


def by_photo(paths: Sequence[str], photos: Collection[str]) -> dict[str, Image]:
    """The images of annotation files that have one of these photos, with their rows joined."""
    found: dict[str, Image] = {}
    names = Names(photos)
    images: Iterable = (
        image for path in paths for image in formats.source(pathlib.Path(path)).images
    )
    for image in images:
        if isinstance(image, Image) and (name := photo_of(image, names)):
            earlier = found.setdefault(name, image._replace(captions=[]))
            if str(earlier.id) != str(image.id):
                raise UserError(f"{image.where}: {name} is also the photo of {earlier.where}")
            found[name] = earlier._replace(
                captions=[*earlier.captions, *image.captions],
                annotations=earlier.annotations or image.annotations,
            )
    if paths and not found:
        raise UserError(
            f"{paths[0]}: no image has the name of a photo, such as {next(iter(photos))}"
        )
    return found


def distinct_boxes(image: Image) -> np.ndarray:
    """Sorted, so that their order says nothing about the annotations."""
    triples = image.annotations
    sides = [triples.subject_boxes, triples.object_boxes] if triples else []
    return np.unique(
        np.concatenate([np.zeros((0, 4)), *sides, *image.boxes]).astype(np.float32), axis=0
    )
