"""What a detector is, and finding one by its name, by its files or from a model's record."""

import pathlib
import time
from collections.abc import Sequence

import numpy as np
from PIL import Image

from wsgg.data import extractors
from wsgg.data.features import Features
from wsgg.utils import boxes as box_checks
from wsgg.utils.errors import UserError
from wsgg.utils.registry import Registry


class Detector:
    """Finds boxes in a photo, and gives each a feature vector.

    To add one, subclass this, write `detect`, and decorate the class with
    `@DETECTORS.register(name)`. examples/my_detector.py does so. The rest is optional.
    """

    version = "1"  # Change it when the features change: those of another version are refused.
    longer_side = 1024  # Larger photos are reduced to this many pixels.
    batch_size = 1  # how many photos `run` is given at once
    identity = ""  # "name/version", which `load` sets and feature files record
    seconds = 0.0  # spent in its networks so far
    _width = 0  # of the first features that it gave

    def __init__(self, path: pathlib.Path | None = None) -> None:
        """A `path` is given only to a detector that `recognises` it."""

    @classmethod
    def recognises(cls, path: pathlib.Path) -> bool:
        """Whether this file or folder holds its weights, so that `--detector=PATH` loads it."""
        return False

    def detect(self, picture: Image.Image) -> Features:
        """An RGB picture's boxes [N, 4] and features [N, D], the best first.

        A box is [ymin, xmin, ymax, xmax], as fractions. N labels and N scores may come with them.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a method detect(picture)")

    def describe(self, picture: Image.Image, boxes: np.ndarray) -> np.ndarray:
        """The features [N, D] of given boxes [N, 4]. Only SGCls and PredCls need them."""
        raise UserError(
            f"the detector {self.identity} has no method describe(picture, boxes), "
            "which annotated boxes need"
        )

    def run(
        self, pictures: Sequence[Image.Image], boxes: Sequence[np.ndarray] | None
    ) -> list[Features]:
        """Calls `detect` on each picture, or `describe` if there are `boxes`. Override to batch."""
        start = time.perf_counter()
        if boxes is None:
            found = [self.detect(picture) for picture in pictures]
        else:
            pairs = zip(pictures, boxes, strict=True)
            found = [Features(own, self.describe(picture, own)) for picture, own in pairs]
        self.seconds += time.perf_counter() - start
        return found

    def __call__(
        self, pictures: Sequence[Image.Image], boxes: Sequence[np.ndarray] | None = None
    ) -> list[Features]:
        """Each picture's proposals, or the features of its given `boxes`, checked."""
        where = f"the detector {self.identity or type(self).__name__}"
        found = [_checked(each, where) for each in self.run(pictures, boxes)]
        if len(found) != len(pictures):
            raise UserError(f"{where}: gave {len(found)} results for {len(pictures)} photos")
        for each in found:
            width = each.features.shape[1]
            self._width = self._width or width
            if width != self._width:
                raise UserError(f"{where}: its features were {self._width} wide, and now {width}")
        return [each._replace(extractor=self.identity) for each in found]


DETECTORS: Registry[type[Detector]] = Registry(
    "detector", [f"wsgg.detectors.{name}" for name in ("owl.detector", "detr_dino", "faster_rcnn")]
)


def load(source: str | None = None) -> Detector:
    """The detector that `--detector` means: "default", a registered name, or its weights' path."""
    if source is None or source == "default":
        return _create(extractors.OWL_VIT)
    kinds, path = DETECTORS.entries(), pathlib.Path(source)
    if path.exists():
        for name in sorted(kinds, key=lambda name: kinds[name].__module__.startswith("wsgg.")):
            if kinds[name].recognises(path):  # Users' are asked before ours.
                return _create(name, path)
    if source not in kinds:
        raise UserError(
            f"{source}: the detector must be 'default', a folder or a file with a detector's "
            f"weights, or one of {', '.join(sorted(kinds))}; "
            "--imports names a module that has another"
        )
    return _create(source)


def load_for(extractor: str, source: str | None) -> Detector:
    """The detector for a model that was trained on the features of `extractor`.

    By default it is the one that `extractor` names. One with other features is refused.
    """
    if not (source or extractor):
        raise UserError(
            "the model's features don't say which detector made them; name it with --detector"
        )
    is_own = extractor and source in (None, "", "default")
    detector = _create(extractor.partition("/")[0]) if is_own else load(source)
    extractors.check(detector.identity, extractor, "the detector")
    return detector


def _create(name: str, path: pathlib.Path | None = None) -> Detector:
    kind = DETECTORS.get(name)
    if "/" in name:
        raise UserError(f"the detector {name!r} needs a name without a slash")
    detector = kind(path) if path else kind()
    detector.identity = f"{name}/{detector.version}"
    return detector


def _checked(found: Features, where: str) -> Features:
    """The same with arrays and lists as its fields, or a message that says what is wrong."""

    def need(holds: object, problem: str) -> None:
        if not holds:
            raise UserError(f"{where}: {problem}")

    need(isinstance(found, Features), f"must return Features, not {type(found).__name__}")
    try:
        with np.errstate(over="ignore"):
            boxes, features = (np.asarray(each, np.float32) for each in found[:2])
        scores = np.asarray(found.scores, float)
    except (TypeError, ValueError) as error:
        problem = f"its boxes, features and scores must be arrays of numbers: {error}"
        raise UserError(f"{where}: {problem}") from error
    if not boxes.size:
        boxes = boxes.reshape(0, 4)
    need(boxes.shape[1:] == (4,), f"its boxes are {boxes.shape}; they must be N x 4")
    box_checks.check(boxes, where)
    count, labels = len(boxes), np.asarray(found.labels, str)
    need(
        features.ndim == 2 and len(features) == count and features.shape[1],
        f"its features are {features.shape}; for {count} boxes they must be {count} x D",
    )
    need(
        labels.shape == scores.shape and labels.shape in ((0,), (count,)),
        f"its labels are {labels.shape} and its scores {scores.shape}; "
        f"give both for each of the {count} boxes, or neither",
    )
    for name, values in ("features", features), ("scores", scores):
        need(np.isfinite(values).all(), f"its {name} hold NaN or infinity")
    return Features(boxes, features, labels.tolist(), scores.tolist())
