"""What a detector is, and finding one by its name, by its files or from a model's record."""

import itertools
import pathlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from wsgg.data import extractors, photo_files
from wsgg.data.features import Features
from wsgg.detectors.speed import PRECISIONS, Speed
from wsgg.utils import boxes as box_checks
from wsgg.utils.errors import UserError
from wsgg.utils.registry import Registry
from wsgg.utils.threads import map_ahead


class Detector:
    """Finds boxes in a photo, and gives each a feature vector.

    To add one, subclass this, write `detect`, and decorate the class with
    `@DETECTORS.register(name)`. examples/my_detector.py does so. The rest is optional.
    """

    version = "1"  # Change it when the features change: those of another version are refused.
    longer_side = 1024  # Larger photos are reduced to this many pixels.
    least_side: int | None = None  # A large JPEG may be decoded as small as this, which is faster.
    batch_size = 1  # how many photos `run` is given at once
    runs_at_once = 1  # how many threads may be in `run`
    has_speeds = False  # whether it heeds `speed`
    speed = Speed()
    identity = ""  # "name/version", which `load` sets and feature files record
    origin: Origin  # `load` sets this too
    _width = 0  # of the first features that it gave

    def __init__(self, path: pathlib.Path | None = None) -> None:
        """A `path` is given only to a detector that `recognises` it."""

    @classmethod
    def recognises(cls, path: pathlib.Path) -> bool:
        """Whether this file or folder holds its weights, so that `--detector=PATH` loads it."""
        return False

    def fit_picture(self, picture: Image.Image) -> Image.Image:
        """Work on a picture that can be done while it is read, such as the resizing of `detect`."""
        return picture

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
        if boxes is None:
            return [self.detect(picture) for picture in pictures]
        pairs = zip(pictures, boxes, strict=True)
        return [Features(own, self.describe(picture, own)) for picture, own in pairs]

    def read_photo(self, source: photo_files.Source) -> photo_files.Photo:
        """A photo, decoded no larger than it needs."""
        return photo_files.read(source, self.longer_side, self.least_side)

    def detect_each[Key](
        self,
        pictures: Iterable[tuple[Key, Image.Image]],
        run: Callable[[Sequence[Key], Sequence[Image.Image]], list[Features]] | None = None,
    ) -> Iterator[tuple[Key, Features]]:
        """Each key with its picture's proposals, in order, through its batches and its threads.

        `run` takes a batch's keys and pictures, if more is wanted than this detector's call.
        """
        waiting, size, threads = iter(pictures), self.batch_size, self.runs_at_once

        def detect(batch: list[tuple[Key, Image.Image]]) -> list[tuple[Key, Features]]:
            keys, own = zip(*batch, strict=True)
            return list(zip(keys, run(keys, own) if run else self(own), strict=True))

        batches = iter(lambda: list(itertools.islice(waiting, size)), [])
        done = map_ahead(detect, batches, threads, threads) if threads > 1 else map(detect, batches)
        return itertools.chain.from_iterable(done)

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


class Origin(NamedTuple):
    """All that a detector is made from, which can be sent to another process."""

    name: str
    kind: type[Detector]
    path: pathlib.Path | None
    speed: Speed

    def create(self) -> Detector:
        """A new detector."""
        if "/" in self.name:
            raise UserError(f"the detector {self.name!r} needs a name without a slash")
        if self.speed.precision not in (None, *PRECISIONS):
            raise UserError(f"precision is {self.speed.precision!r}, and not one of {PRECISIONS}")
        if self.speed.words() and not self.kind.has_speeds:
            raise UserError(f"--fast and --precision aren't for the detector {self.name}")
        detector = self.kind(self.path) if self.path else self.kind()
        detector.identity = f"{self.name}/{detector.version}"
        detector.origin, detector.speed = self, self.speed
        return detector


def load(source: str | None = None, speed: Speed = Detector.speed) -> Detector:
    """The detector that `--detector` means: "default", a registered name, or its weights' path."""
    if source is None or source == "default":
        return _create(extractors.OWL_VIT, speed)
    kinds, path = DETECTORS.entries(), pathlib.Path(source)
    if path.exists():
        for name in sorted(kinds, key=lambda name: kinds[name].__module__.startswith("wsgg.")):
            if kinds[name].recognises(path):  # Users' are asked before ours.
                return _create(name, speed, path)
    if source not in kinds:
        raise UserError(
            f"{source}: the detector must be 'default', a folder or a file with a detector's "
            f"weights, or one of {', '.join(sorted(kinds))}; "
            "--imports names a module that has another"
        )
    return _create(source, speed)


def load_for(extractor: str, source: str | None, speed: Speed = Detector.speed) -> Detector:
    """The detector for a model that was trained on the features of `extractor`.

    By default it is the one that `extractor` names. One with other features is refused.
    """
    if not (source or extractor):
        raise UserError(
            "the model's features don't say which detector made them; name it with --detector"
        )
    is_own = extractor and source in (None, "", "default")
    detector = _create(extractor.partition("/")[0], speed) if is_own else load(source, speed)
    extractors.check(detector.identity, extractor, "the detector")
    return detector


def _create(name: str, speed: Speed, path: pathlib.Path | None = None) -> Detector:
    return Origin(name, DETECTORS.get(name), path and path.absolute(), speed).create()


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
