"""Runs a detector over many photos, and keeps its results in a folder of .npz files."""

import functools
import hashlib
import itertools
import logging
import os
import pathlib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from wsgg.data import extractors, features, photo_files
from wsgg.data.features import Features
from wsgg.data.photo_files import Photo, UnreadableError
from wsgg.detectors.detector import Detector, Origin
from wsgg.utils import beam, files, progress
from wsgg.utils.errors import UserError
from wsgg.utils.threads import finish, map_ahead

_log = logging.getLogger(__name__)
_READERS = min(os.cpu_count() or 1, 16)
_BEAM_PHOTOS = 64  # in one unit of work
Boxes = Mapping[str, np.ndarray]
Photos = Mapping[str, pathlib.Path]


class Extracted(NamedTuple):
    """What a run of `extract` did."""

    written: int
    kept: int  # from an earlier run
    skipped: list[str]

    def summary(self, folder: pathlib.Path) -> str:
        """One line for the user."""
        text = f"Wrote the features of {self.written} photos to {folder}"
        return f"{text}; {self.kept} were there already" if self.kept else text


def detect(
    detector: Detector, photos: Photos, skipped: list[str], boxes: Boxes | None = None
) -> Iterator[tuple[str, Features]]:
    """Yields each photo's name and its proposals in order, or the features of its `boxes`.

    An unreadable photo is reported, and its name is added to `skipped`.
    """
    if not photos:
        return

    def read(name: str) -> Photo | str:
        try:
            photo = detector.read_photo(photos[name])
        except UnreadableError as error:
            return str(error)  # The error itself would keep what was decoded alive.
        return photo._replace(picture=detector.fit_picture(photo.picture))

    def readable() -> Iterator[tuple[tuple[str, tuple[int, int]], Image.Image]]:
        ahead = map_ahead(read, photos, max(2 * detector.batch_size, _READERS), _READERS)
        for name, photo in zip(photos, ahead, strict=True):
            if isinstance(photo, str):
                _log.warning("Skipped %s", photo)
                skipped.append(name)
            else:
                yield (name, (photo.width, photo.height)), photo.picture

    def run(keys: Sequence[tuple[str, object]], pictures: Sequence[Image.Image]) -> list[Features]:
        names = [name for name, _ in keys]
        try:
            return detector(pictures, None if boxes is None else [boxes[name] for name in names])
        except UserError as error:
            raise UserError(f"{', '.join(names)}: {error}") from error

    for (name, size), found in detector.detect_each(readable(), run):
        yield name, found._replace(size=size)


class Extraction(NamedTuple):
    """Photos, and the folder that keeps <photo's path>.npz for each."""

    detector: Detector
    photos: Photos
    folder: pathlib.Path
    boxes: Boxes | None = None  # to describe, in place of detecting any
    beam_options: str | None = None

    def run(self) -> Extracted:
        """Writes each photo's file, unless that is there and the photo hasn't changed since."""
        skipped: list[str] = []
        with files.sole_writer(self.folder):
            wanted = self._missing()
            left = self._left_by_beam(wanted)
            finish(progress.counted(self._saved(left, skipped), len(left), "photos"))
        return Extracted(len(wanted) - len(skipped), len(self.photos) - len(wanted), skipped)

    def stream(self, skipped: list[str]) -> Iterator[tuple[str, Features]]:
        """As `run`, but it yields what `detect` would, each photo as soon as it is done."""
        with files.sole_writer(self.folder):
            wanted = self._missing()
            if kept := len(self.photos) - len(wanted):
                _log.info("%s has the features of %d photos already", self.folder, kept)
            left = self._left_by_beam(wanted)
            fresh = self._saved(left, skipped)
            upcoming = next(fresh, None)
            for name in self.photos:
                if upcoming and upcoming[0] == name:
                    yield upcoming
                    upcoming = next(fresh, None)
                elif name not in left:
                    yield name, features.load(features.path_of(self.folder, name))

    def _missing(self) -> Photos:
        """The photos that have no file, or have changed. A folder of another kind is refused."""
        kept = (self.folder / name for name in files.walk(self.folder) if name.endswith(".npz"))
        for other in itertools.islice(kept, 1):
            found = features.read_arrays(other, "extractor").get("extractor", "another detector")
            extractors.check(str(found), self.detector.identity, str(other))
        for path in list(self.folder.rglob(f".*.npz{files.PARTIAL}*")):
            path.unlink()
        return {name: path for name, path in self.photos.items() if not self._is_done(name)}

    def _left_by_beam(self, wanted: Photos) -> Photos:
        """With options for it, Beam does all but the unreadable ones, which are named here."""
        if not (self.beam_options and wanted):
            return wanted

        def piece(names: list[str]) -> _Piece:
            photos = {name: wanted[name].absolute() for name in names}
            boxes = self.boxes and {name: self.boxes[name] for name in names}
            return _Piece(self.detector.origin, photos, self.folder.absolute(), boxes)

        names, starts = list(wanted), range(0, len(wanted), _BEAM_PHOTOS)
        _log.info("Detecting in %d photos on Beam", len(wanted))
        pieces = [piece(names[start : start + _BEAM_PHOTOS]) for start in starts]
        beam.for_each(_on_worker, pieces, self.beam_options)
        return {name: path for name, path in wanted.items() if not self._is_done(name)}

    def _saved(self, wanted: Photos, skipped: list[str]) -> Iterator[tuple[str, Features]]:
        stamps = {name: self._stamp(name) for name in wanted}  # Before: a photo may change.
        for name, own in detect(self.detector, wanted, skipped, self.boxes):
            features.save(self.folder, name, own, source=stamps[name])
            yield name, own
        for name in skipped:  # Features of what the photo was before would be wrong.
            features.path_of(self.folder, name).unlink(missing_ok=True)

    def _stamp(self, name: str) -> str:
        boxes = self.boxes
        given = "detected" if boxes is None else hashlib.sha256(boxes[name].tobytes()).hexdigest()
        return " ".join([given, photo_files.stamp(self.photos[name]), *self.detector.speed.words()])

    def _is_done(self, name: str) -> bool:
        if not (path := features.path_of(self.folder, name)).exists():
            return False
        arrays = features.read_arrays(path, "extractor", "source")
        extractor, source = (str(arrays.get(key, "")) for key in ("extractor", "source"))
        if len(arrays) < 2 or source.startswith("detected") != (self.boxes is None):
            raise UserError(f"{path}: was made in another way; name another folder")
        extractors.check(extractor, self.detector.identity, str(path))
        return (extractor, source) == (self.detector.identity, self._stamp(name))


class _Piece(NamedTuple):
    """An `Extraction` of a few photos, as it is sent to one of Beam's workers."""

    origin: Origin
    photos: Photos
    folder: pathlib.Path
    boxes: Boxes | None


_workers_detector: Any = functools.lru_cache(1)(Origin.create)


def _on_worker(piece: _Piece) -> None:
    finish(Extraction(_workers_detector(piece.origin), *piece[1:])._saved(piece.photos, []))
