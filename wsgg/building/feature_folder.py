"""Finding an image's file in a folder of features."""

import pathlib
from collections.abc import Iterable

import numpy as np

from wsgg.data import features, names
from wsgg.sources.image import Image
from wsgg.utils import files
from wsgg.utils.errors import UserError


class FeatureFolder:
    """Finds each image's .npz file, whether the files are named by photo or by id."""

    def __init__(self, path: pathlib.Path, images: Iterable[Image]) -> None:
        """`images` are all that will be looked for, which tells how the files are named."""
        if not path.is_dir():
            raise UserError(f"{path}: isn't a folder of features")
        self.path = path
        found = (name for name in files.walk(path) if name.endswith(".npz"))
        self._names = names.Names((features.photo_of(path, name) for name in found), self._are_same)
        readings = (
            (image.where, next(iter(self._names.closest(image.file)), None), self._by_id(image))
            for image in images
            if image.file
        )
        advice = f"name the files in {path} by photo, suffix included, or drop the file column"
        self._may_use_ids = names.may_fall_back(readings, advice)

    def find(self, image: Image) -> pathlib.Path | None:
        """The image's feature file, or None if it has none."""
        name = self._names.find(image.key.name, image.where)
        if not name and self._may_use_ids and self._by_id(image):
            name = self._names.find(image.key.id, image.where)
        return features.path_of(self.path, name) if name else None

    def _by_id(self, image: Image) -> str | None:
        """The file named by the image's id. Never 7.jpg.npz, which is named by a photo."""
        found = self._names.closest(image.key.id)[:1] if image.key.has_own_id else []
        return next((name for name in found if not names.PHOTO_SUFFIX.search(name)), None)

    def _are_same(self, *paths: str) -> bool:
        """Whether two files have the same features, but for rounding: copies of one photo do."""
        first, second = (features.load(features.path_of(self.path, path)) for path in paths)
        pairs = zip(first[:2], second[:2], strict=True)
        return all(a.shape == b.shape and np.allclose(a, b, atol=1e-3) for a, b in pairs)
