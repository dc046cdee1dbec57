"""Folders of .npz files, one per image, with its proposals and their features."""

import functools
import pathlib
import zipfile
import zlib
from typing import NamedTuple

import numpy as np

from wsgg import boxes, files, limits
from wsgg.errors import UserError
from wsgg.sources.image import PHOTO_SUFFIX, Image


class Features(NamedTuple):
    boxes: np.ndarray  # [N, 4]
    features: np.ndarray  # [N, D]
    labels: list[str]  # the detector's: N, or none
    scores: list[float]


@functools.cache
def root(folder: pathlib.Path) -> pathlib.Path:
    """The folder itself, or the one in it that an archive has wrapped its files in."""
    if not folder.is_dir():
        raise UserError(f"{folder}: isn't a folder of features")
    entries = (path for path in folder.iterdir() if not path.name.startswith((".", "__MACOSX")))
    first, second = next(entries, None), next(entries, None)
    wraps = first and not second and first.is_dir() and (first / "0").is_dir()
    return first if first and wraps else folder


def candidates(image: Image) -> list[str]:
    """Where an image's file can be: flat, or in the original's ten folders. Its id goes first."""
    names = []
    for name in filter(None, [str(image.id), image.file]):
        stem = PHOTO_SUFFIX.sub("", name)
        names += [stem, name]
        if stem.isascii() and stem.isdecimal():
            number = int(stem)
            names += [f"{number % 10}/{number}", f"{number % 10}/{number:012d}", f"{number:012d}"]
    return [f"{name}.npz" for name in dict.fromkeys(names)]


def load(path: pathlib.Path, most: int | None = None, width: int | None = None) -> Features:
    """The first `most` proposals."""
    with files.reading(path, "feature file"), path.open("rb") as file:
        try:
            arrays = dict(np.lib.npyio.NpzFile(file))
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
            raise UserError(f"{path}: isn't a whole .npz file of plain arrays ({error})") from error

    def need(holds: object, problem: str) -> None:
        if not holds:
            raise UserError(f"{path}: {problem}")

    for key in "proposals", "proposal_features":
        need(key in arrays, f"has no array {key!r}, only {sorted(arrays)}")
        need(arrays[key].dtype.kind in "fiu", f"{key} must be numbers")
    corners, features = arrays["proposals"], arrays["proposal_features"]
    if not corners.size:
        return Features(np.zeros((0, 4)), np.zeros((0, width or 0)), [], [])
    rows = len(corners)
    need(corners.shape[1:] == (4,), f"proposals is {corners.shape}; it must be N x 4")
    need(
        features.ndim == 2 and len(features) == rows and features.size,
        f"proposal_features is {features.shape}; it must have a row for each of {rows} proposals",
    )
    need(
        features.shape[1] == (width or features.shape[1]),
        f"its features are {features.shape[1]} wide, and the first training image's {width}",
    )
    stated = np.ravel(arrays.get("num_proposals", rows)).tolist()
    need(stated in ([n] for n in range(rows + 1)), f"num_proposals is {stated}, of {rows} rows")
    count = min(int(stated[0]), most or rows)
    need(
        count <= limits.PROPOSALS,
        f"has {count} proposals; the limit is {limits.PROPOSALS}, so give --max_proposals",
    )
    boxes.check(corners[:count], str(path))
    with np.errstate(over="ignore"):
        features = features[:count].astype(np.float32)
    need(np.isfinite(features).all(), "proposal_features holds a number that isn't finite")

    detections = []
    for key, kinds, kind in ("proposal_labels", "USiu", str), ("proposal_scores", "fiu", float):
        values = arrays.get(key)
        fits = values is None or (values.shape == (rows,) and values.dtype.kind in kinds)
        need(fits, f"{key} must hold one {kind.__name__} for each of {rows} proposals")
        detections.append([] if values is None else values[:count].astype(kind).tolist())
    return Features(corners[:count], features, *detections)
