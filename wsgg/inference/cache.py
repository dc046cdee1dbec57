"""Where `predict` keeps photos' features unasked, so that the same command resumes."""

import inspect
import os
import pathlib
import shutil

from wsgg.data import extractors, features, photo_files
from wsgg.detectors.detector import Detector
from wsgg.detectors.extraction import Photos
from wsgg.utils import files

_PREFIX = "wsgg-"


def folder(
    beside: pathlib.Path, images: pathlib.Path, detector: Detector, has_boxes: bool
) -> pathlib.Path:
    """A folder in `beside` for just these settings. Features of others can never be taken."""
    # A user's own detector may have been edited, with no new version.
    code = inspect.getsourcefile(type(detector))
    own = [code, detector.origin.path] if not type(detector).__module__.startswith("wsgg.") else []
    paths = [pathlib.Path(each) for each in own if each]
    paths += [path / name for path in paths for name in files.walk(path)]
    parts = [detector.identity, detector.speed, images.resolve(), has_boxes]
    parts += map(photo_files.stamp, paths)
    return beside / f"{_PREFIX}{extractors.digest(os.fsencode(f'{part} ') for part in parts)}"


def tidy(own: pathlib.Path, photos: Photos) -> None:
    """After a whole run, removes what was kept for other settings, and of photos that are gone."""
    for other in own.parent.glob(_PREFIX + "[0-9a-f]" * 12):
        if other != own:
            shutil.rmtree(other)
    for name in files.walk(own):
        if name.endswith(".npz") and features.photo_of(own, name) not in photos:
            (own / name).unlink()
