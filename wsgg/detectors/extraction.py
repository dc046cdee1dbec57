"""Runs a detector over many photos, and keeps its results in a folder of .npz files."""

import hashlib
import itertools
import logging
import pathlib
import time
from collections.abc import Iterator, Mapping
from typing import NamedTuple

import numpy as np

from wsgg.data import extractors, features, photo_files
from wsgg.data.features import Features
from wsgg.data.photo_files import Photo, UnreadableError
from wsgg.detectors.detector import Detector
from wsgg.utils import files, progress
from wsgg.utils.errors import UserError
from wsgg.utils.threads import map_ahead

_log = logging.getLogger(__name__)
Boxes = Mapping[str, np.ndarray]


class Extracted(NamedTuple):
    """What a run of `extract` did."""

    written: int
    kept: int  # from an earlier run
    skipped: list[str]
    network_share: float  # of the time

    def summary(self, folder: pathlib.Path) -> str:
        """One line for the user."""
        text = f"Wrote the features of {self.written} photos to {folder}"
        if self.written:
            text += f", with {self.network_share:.0%} of the time in the networks"
        if self.kept:
            text += f"; {self.kept} were there already"
        return text


def detect(
    detector: Detector,
    photos: Mapping[str, pathlib.Path],
    skipped: list[str],
    boxes: Boxes | None = None,
) -> Iterator[tuple[str, Photo, Features]]:
    """Yields each photo's name, picture and proposals in order, or the features of its `boxes`.

    An unreadable photo is reported, and its name is added to `skipped`.
    """

    def read(name: str) -> Photo | str:
        try:
            return photo_files.read(photos[name], detector.longer_side)
        except UnreadableError as error:
            return str(error)  # The error itself would keep what was decoded alive.

    def readable() -> Iterator[tuple[str, Photo]]:
        ahead = map_ahead(read, photos, 2 * detector.batch_size, 4)
        for name, photo in zip(photos, progress.counted(ahead, len(photos), "photos"), strict=True):
            if isinstance(photo, str):
                _log.warning("Skipped %s", photo)
                skipped.append(name)
            else:
                yield name, photo

    waiting = readable()
    while batch := list(itertools.islice(waiting, detector.batch_size)):
        given = None if boxes is None else [boxes[name] for name, _ in batch]
        try:
            found = detector([photo.picture for _, photo in batch], given)
        except UserError as error:
            raise UserError(f"{', '.join(name for name, _ in batch)}: {error}") from error
        for (name, photo), own in zip(batch, found, strict=True):
            yield name, photo, own


def extract(
    detector: Detector,
    photos: Mapping[str, pathlib.Path],
    folder: pathlib.Path,
    boxes: Boxes | None = None,
) -> Extracted:
    """Writes <photo's path>.npz, unless that is there and the photo hasn't changed since."""

    def stamp(name: str) -> str:
        status = photos[name].stat() if photos[name].exists() else None
        given = "detected" if boxes is None else hashlib.sha256(boxes[name].tobytes()).hexdigest()
        return f"{given} {status and status.st_size} {status and status.st_mtime_ns}"

    def is_done(name: str) -> bool:
        if not (path := features.path_of(folder, name)).exists():
            return False
        arrays = features.read_arrays(path, "extractor", "source")
        if len(arrays) < 2 or str(arrays["source"]).startswith("detected") != (boxes is None):
            raise UserError(f"{path}: was made in another way; name another folder")
        extractors.check(str(arrays["extractor"]), detector.identity, str(path))
        return (str(arrays["extractor"]), str(arrays["source"])) == (detector.identity, stamp(name))

    with files.sole_writer(folder):
        kept = (folder / name for name in files.walk(folder) if name.endswith(".npz"))
        for other in itertools.islice(kept, 1):  # One folder, one kind.
            found = features.read_arrays(other, "extractor").get("extractor", "another detector")
            extractors.check(str(found), detector.identity, str(other))
        for path in list(folder.rglob(f".*.npz{files.PARTIAL}*")):
            path.unlink()
        stamps = {name: stamp(name) for name in photos if not is_done(name)}
        skipped: list[str] = []
        start, before = time.perf_counter(), detector.seconds
        for name, _, own in detect(
            detector, {name: photos[name] for name in stamps}, skipped, boxes
        ):
            features.save(folder, name, own, source=stamps[name])
        share = (detector.seconds - before) / (time.perf_counter() - start)
        for name in skipped:  # Features of what the photo was before would be wrong.
            features.path_of(folder, name).unlink(missing_ok=True)
    return Extracted(len(stamps) - len(skipped), len(photos) - len(stamps), skipped, share)
