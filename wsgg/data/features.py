"""An image's proposals and their features, and the .npz file that holds them."""

import pathlib
import re
import zipfile
import zlib
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wsgg.utils import boxes, files, limits
from wsgg.utils.errors import UserError


class Features(NamedTuple):
    """What a detector finds in one image: N boxes, the best first, with a vector each."""

    boxes: np.ndarray  # [N, 4]: ymin, xmin, ymax, xmax, as fractions
    features: np.ndarray  # [N, D]
    labels: Sequence[str] = ()  # the detector's: N, or none
    scores: Sequence[float] = ()  # its confidence in each label
    extractor: str = ""  # the identity of the detector that made them, if it is known
    size: Sequence[int] = ()  # the upright photo's width and height, if they are known

    def check_width(self, wanted: int) -> None:
        """Refuses features that aren't as wide as a model's."""
        if (width := self.features.shape[1]) != wanted:
            raise UserError(f"the features are {width} wide, and the model's {wanted}")


def path_of(folder: pathlib.Path, photo: str) -> pathlib.Path:
    """A photo's feature file, from the photo's path in its own folder."""
    above, _, name = photo.rpartition("/")
    return folder / above / files.fitted(name, ".npz")


def photo_of(folder: pathlib.Path, file: str) -> str:
    """The photo's path, from its feature file's. A file whose name was cut stores it whole."""
    if re.search(r"~[0-9a-f]{16}\.npz$", file) and (held := read_arrays(folder / file, "photo")):
        return "".join([*file.rpartition("/")[:2], str(held["photo"])])
    return file.removesuffix(".npz")


def find(folder: pathlib.Path) -> dict[str, pathlib.Path]:
    """The feature files in and under a folder, by their photos' paths."""
    if not folder.is_dir():
        raise UserError(f"{folder}: isn't a folder of features")
    found = {photo_of(folder, n): folder / n for n in files.walk(folder) if n.endswith(".npz")}
    if not found:
        raise UserError(f"{folder}: holds no .npz files")
    return dict(sorted(found.items()))


def save(folder: pathlib.Path, photo: str, found: Features, source: str) -> None:
    """Writes a photo's feature file. `source` is stored too, to tell later if the photo changed."""
    arrays: dict[str, Any] = {
        "proposal_labels": found.labels,
        "proposal_scores": np.array(found.scores, np.float32),
    }
    path = path_of(folder, photo)
    with files.atomic(path, one_of_many=True) as partial, partial.open("wb") as file:
        np.savez(
            file,
            num_proposals=len(found.boxes),
            proposals=found.boxes.astype(np.float32),
            proposal_features=found.features.astype(np.float32),
            extractor=found.extractor,
            source=source,
            photo_size=np.array(found.size, int),
            photo=photo.rpartition("/")[2],
            **(arrays if len(found.labels) else {}),
        )


def read_arrays(path: pathlib.Path, *keys: str) -> dict[str, np.ndarray]:
    """The arrays of an .npz file: all, or those of the `keys` that it has."""
    with files.reading(path, "feature file"), path.open("rb") as file:
        try:
            arrays = np.lib.npyio.NpzFile(file)
            return {key: arrays[key] for key in arrays if key in keys or not keys}
        except (zipfile.BadZipFile, zlib.error, EOFError, ValueError) as error:
            raise UserError(f"{path}: isn't a whole .npz file of plain arrays ({error})") from error


def load(path: pathlib.Path, most: int | None = None, width: int | None = None) -> Features:
    """Reads and checks a feature file: its first `most` proposals, which must be `width` wide."""
    arrays = read_arrays(path)
    extractor = str(arrays.get("extractor", ""))
    size = tuple(np.ravel(arrays.get("photo_size", ())).tolist())

    def need(holds: object, problem: str) -> None:
        if not holds:
            raise UserError(f"{path}: {problem}")

    for key in "proposals", "proposal_features":
        need(key in arrays, f"has no array {key!r}, only {sorted(arrays)}")
        need(arrays[key].dtype.kind in "fiu", f"{key} must be numbers")
    corners, features = arrays["proposals"], arrays["proposal_features"]
    if not corners.size:
        return Features(np.zeros((0, 4)), np.zeros((0, width or 0)), (), (), extractor, size)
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
    need(np.isfinite(detections[1]).all(), "proposal_scores holds a number that isn't finite")
    return Features(corners[:count], features, detections[0], detections[1], extractor, size)
