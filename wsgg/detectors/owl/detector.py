"""The default detector. TensorFlow is imported late: listing the detectors imports this module."""

import functools
import hashlib
import pathlib
import threading
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image

from wsgg.data import extractors
from wsgg.data.features import Features
from wsgg.detectors.detector import DETECTORS, Detector
from wsgg.detectors.owl import published
from wsgg.layers import queries
from wsgg.utils import boxes as box_math

if TYPE_CHECKING:
    from wsgg.detectors.owl.proposing import Proposer
    from wsgg.detectors.owl.replicas import Replicas
    from wsgg.detectors.owl.text import Texts

# OWL-ViT has no score for "is an object", so boxes are ranked by their best fit to these words.
THINGS = pathlib.Path(__file__).with_name("things.txt")
THING_QUERIES = THINGS.with_suffix(".npy")  # with the published weights; tools/starter writes it
LEAST_SIDE = 960  # of a JPEG as it is decoded: a quarter of a phone's 12 megapixels will do
_FAST_ZOOM = 2 / 3


@DETECTORS.register(extractors.OWL_VIT)
class OwlVit(Detector):
    """100 proposals, each of which can be asked about any word. Without a folder, it downloads."""

    longer_side, has_speeds = 2 * LEAST_SIDE, True

    def __init__(self, folder: pathlib.Path | None = None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._remembered: tuple[Image.Image | None, tuple[Features, Features] | None] = None, None
        self._loaded: Replicas | None = None
        self.version = f"1/{_digest(published.checked(folder)) if folder else published.DIGEST}"

    @classmethod
    def recognises(cls, path: pathlib.Path) -> bool:
        """Whether it is a folder with the files that OWL-ViT is published as."""
        config = path / "config.json"
        return config.is_file() and b'"owlvit"' in config.read_bytes()

    @property
    def least_side(self) -> int:  # type: ignore[override]
        """Less, if it sees photos smaller."""
        return round(self._zoom * LEAST_SIDE)

    @property
    def batch_size(self) -> int:  # type: ignore[override]
        """More than one on a GPU."""
        return self._replicas().batch_size

    @property
    def runs_at_once(self) -> int:  # type: ignore[override]
        """Enough to keep every device busy."""
        return self._replicas().threads

    def fit_picture(self, picture: Image.Image) -> Image.Image:
        """Squashed to the encoder's square."""
        return picture.resize((self._replicas().side,) * 2, Image.Resampling.BICUBIC)

    def run(
        self, pictures: Sequence[Image.Image], boxes: Sequence[np.ndarray] | None
    ) -> list[Features]:
        """The boxes that best fit some everyday thing, each with that thing as its label."""
        found = self._replicas()([np.asarray(self.fit_picture(picture)) for picture in pictures])
        if boxes is None:
            return [self._labelled(*each.best) for each in found]
        return [self._described(own, *each.every) for own, each in zip(boxes, found, strict=True)]

    def detect(self, picture: Image.Image) -> Features:
        """`run` on one picture."""
        return self.run([picture], None)[0]

    def describe(self, picture: Image.Image, boxes: np.ndarray) -> np.ndarray:
        """`run` on one picture's given boxes."""
        return self.run([picture], [boxes])[0].features

    def every_box(self, picture: Image.Image) -> tuple[Features, Features]:
        """A box and a feature for each patch, most of which hold nothing, and then the proposals.

        Asking about the same picture again costs nothing.
        """
        last, both = self._remembered
        if not (both and picture == last):
            (found,) = self._replicas()([np.asarray(self.fit_picture(picture))])
            both = Features(*found.every), self._labelled(*found.best)
            self._remembered = picture, both
        return both

    def portable(self, jit_compile: bool) -> Proposer:
        """Its network for an export: in float32, as it isn't known where that will run."""
        from wsgg.detectors.owl import checkpoint, network, proposing

        encoder = network.PhotoEncoder(checkpoint.Weights(self._files), zoom=self._zoom)
        return proposing.Proposer(encoder, self.things[1], jit_compile)

    def _labelled(
        self, boxes: np.ndarray, features: np.ndarray, things: np.ndarray, scores: np.ndarray
    ) -> Features:
        return Features(boxes, features, [self.things[0][n] for n in things], scores.tolist())

    def _described(self, given: np.ndarray, boxes: np.ndarray, features: np.ndarray) -> Features:
        """A given box takes the feature of the likeliest of those that lie about where it does."""
        likelihood = queries.logits(features, self.things[1]).max(1)
        nearest = (10 * box_math.pairwise_iou(given, boxes) + likelihood).argmax(1)
        return Features(given, features[nearest])

    def name_queries(self, names: Sequence[str]) -> np.ndarray:
        """[len(names), W]: the unit vectors that find things of these names."""
        return self._mean_of([name, f"a photo of a {name}"] for name in names)

    def attribute_queries(self, attributes: Sequence[str]) -> np.ndarray:
        """[len(attributes), W]: the direction in which each, such as "red", moves a name's."""
        nouns = "shirt", "car", "dog", "ball", "chair", "building"
        described = self._mean_of([f"{word} {noun}" for noun in nouns] for word in attributes)
        return described - self._mean_of([nouns])

    def _mean_of(self, groups: Iterable[Sequence[str]]) -> np.ndarray:
        lists = list(groups)
        vectors = self.texts([text for texts in lists for text in texts])
        sums = vectors.reshape(len(lists), -1, vectors.shape[1]).sum(1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    @functools.cached_property
    def things(self) -> tuple[list[str], np.ndarray]:
        """The everyday things that rank its boxes, and their queries."""
        names = THINGS.read_text().splitlines()
        if self.version.endswith(published.DIGEST):
            return names, np.load(THING_QUERIES).astype(np.float32)
        return names, self.name_queries(names)

    @property
    def _files(self) -> pathlib.Path:
        return self._folder or published.download()

    @property
    def _zoom(self) -> float:
        return _FAST_ZOOM if self.speed.fast else 1

    def _replicas(self) -> Replicas:
        """Its photo encoder, loaded by the first thread that needs it."""
        with self._lock:
            if not self._loaded:
                from wsgg.detectors.owl.replicas import Replicas

                given = self.things[1], self.speed.precision, self._zoom
                self._loaded = Replicas(self._files, *given)
            return self._loaded

    @functools.cached_property
    def texts(self) -> Texts:
        """Its text encoder, loaded at its first use."""
        from wsgg.detectors.owl.text import Texts

        return Texts(self._files)


def _digest(folder: pathlib.Path) -> str:
    with (folder / published.WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
