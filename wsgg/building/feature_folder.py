"""Finding an image's file in a folder of features."""

import functools
import os
import pathlib

from wsgg.errors import UserError
from wsgg.names import PHOTO_SUFFIX, Names
from wsgg.sources.image import Image


class FeatureFolder:
    def __init__(self, path: pathlib.Path) -> None:
        if not path.is_dir():
            raise UserError(f"{path}: isn't a folder of features")
        self.path = path

    def find(self, image: Image) -> pathlib.Path | None:
        """In the usual places by its id or its file. Else anywhere, by its file or its id."""
        names = list(filter(None, [str(image.id), image.file]))
        for name in names:
            for place in (self.path / f"{each}.npz" for each in _usual(name)):
                if os.path.isfile(place):
                    return place
        found = (self._names.find(name, image.where) for name in reversed(names))
        return next((self.path / f"{name}.npz" for name in found if name), None)

    @functools.cached_property
    def _names(self) -> Names:
        """Listed only if it is needed, as it takes memory."""
        paths = (path.relative_to(self.path).as_posix() for path in self.path.rglob("*.npz"))
        return Names(path.removesuffix(".npz") for path in paths)


def _usual(name: str) -> list[str]:
    stem = PHOTO_SUFFIX.sub("", name)
    if not (stem.isascii() and stem.isdecimal() and len(stem) < 20):
        return [name, stem]
    number = int(stem)
    return [name, stem, f"{number % 10}/{number}", f"{number % 10}/{number:012d}", f"{number:012d}"]
