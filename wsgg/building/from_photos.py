"""Features for a build that starts from photos."""

import logging
import pathlib
from collections.abc import Iterable

from wsgg.errors import UserError
from wsgg.names import Names
from wsgg.photos import annotated, detector, extraction, reading
from wsgg.sources.image import Dropped, Image

_log = logging.getLogger(__name__)


class Photos:
    def __init__(self, folder: pathlib.Path, features: pathlib.Path, source: str | None) -> None:
        """`features` is where they are kept, so that a later build needn't extract them again."""
        self._folder, self._features, self._source = folder, features, source
        self._paths = reading.find(folder)
        self._names = Names(self._paths)
        self.skipped: list[str] = []

    def extract(self, images: Iterable[Image], may_lack: bool) -> None:
        """Only for the photos of these images."""
        wanted = {}
        for image in images:
            if name := annotated.photo_of(image, self._names):
                wanted[name] = self._paths[name]
            elif not may_lack:
                raise UserError(
                    f"{image.where}: {self._folder} has no photo {image.file or image.id!r}; "
                    "--skip_missing_features leaves such images out"
                )
        if unused := len(self._paths) - len(wanted):
            _log.info("Leaving out %d photos that have no captions or annotations", unused)
        if wanted:
            done = extraction.extract(detector.load(self._source), wanted, self._features)
            _log.info(done.summary(self._features))
            self.skipped = done.skipped

    def features_of(self, image: Image) -> pathlib.Path | Dropped:
        name = annotated.photo_of(image, self._names)
        if name and (path := self._features / f"{name}.npz").exists():
            return path
        return Dropped(image.where, "its photo can't be read" if name else "no photo")
