"""Features for a build that starts from photos."""

import functools
import logging
import pathlib
from collections.abc import Container, Iterable

from wsgg.data import features as feature_files
from wsgg.data import photo_files
from wsgg.detectors import detector as detectors
from wsgg.detectors.extraction import Extraction
from wsgg.detectors.speed import Speed
from wsgg.sources.image import Dropped, Image
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)


class Photos:
    """A folder of photos, and the features that a detector extracts from them."""

    def __init__(
        self, folder: pathlib.Path, features: pathlib.Path, source: str | None, speed: Speed
    ) -> None:
        """`features` is where they are kept, so that a later build needn't extract them again."""
        self.folder, self._features, self._source = folder, features, source
        self._speed = speed
        self.paths = photo_files.find(folder)
        self._names = photo_files.names_of(self.paths)
        self.skipped: list[str] = []

    @functools.cached_property
    def detector(self) -> detectors.Detector:
        """The detector, loaded at its first use."""
        return detectors.load(self._source, self._speed)

    def extract(
        self,
        images: Iterable[Image],
        may_lack: bool,
        beam_options: str | None,
        kept: Container[str],
    ) -> None:
        """Runs the detector on these images' photos.

        Unless `may_lack`, each must have one, or else be among those `kept` from an earlier build.
        """
        wanted = {}
        for image in images:
            if name := self._names.find(image.key.name, image.where):
                wanted[name] = self.paths[name]
            elif not (may_lack or image.key.name in kept):
                raise UserError(
                    f"{image.where}: {self.folder} has no photo {image.key.name!r}; "
                    "--skip_missing_features leaves such images out"
                )
        if unused := len(self.paths) - len(wanted):
            _log.info("Leaving out %d photos that have no captions or annotations", unused)
        if wanted:
            done = Extraction(self.detector, wanted, self._features, None, beam_options).run()
            _log.info(done.summary(self._features))
            self.skipped = done.skipped

    def features_of(self, image: Image) -> pathlib.Path | Dropped:
        """The image's feature file after `extract`, or why it has none."""
        name = self._names.find(image.key.name, image.where)
        if name and (path := feature_files.path_of(self._features, name)).exists():
            return path
        return Dropped(image.where, "its photo can't be read" if name else "no photo")
