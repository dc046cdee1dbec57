"""The default detector. TensorFlow is imported late: listing the detectors imports this module."""

import functools
import hashlib
import pathlib
import threading
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np
from PIL import Image

from wsgg.data import extractors
from wsgg.data.features import Features
from wsgg.detectors.detector import DETECTORS, Detector
from wsgg.detectors.owl import published
from wsgg.layers import queries
from wsgg.utils import boxes as box_math
from wsgg.utils import runtime

if TYPE_CHECKING:
    from wsgg.detectors.owl.text import Texts

# OWL-ViT has no score for "is an object", so boxes are ranked by their best fit to these words.
THINGS = pathlib.Path(__file__).with_name("things.txt")
THING_QUERIES = THINGS.with_suffix(".npy")  # with the published weights; tools/starter writes it
_PROPOSALS, _OVERLAP = 100, 0.75


@DETECTORS.register(extractors.OWL_VIT)
class OwlVit(Detector):
    """100 proposals, each of which can be asked about any word. Without a folder, it downloads."""

    def __init__(self, folder: pathlib.Path | None = None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        self._remembered: tuple[Image.Image | None, Features | None] = None, None
        self.version = f"1/{_digest(published.checked(folder)) if folder else published.DIGEST}"

    @classmethod
    def recognises(cls, path: pathlib.Path) -> bool:
        """Whether it is a folder with the files that OWL-ViT is published as."""
        config = path / "config.json"
        return config.is_file() and b'"owlvit"' in config.read_bytes()

    def detect(self, picture: Image.Image) -> Features:
        """The boxes that best fit some everyday thing, each with that thing as its label."""
        return self.proposals(self.every_box(picture))

    def proposals(self, every_box: Features) -> Features:
        """What `detect` keeps of all the boxes."""
        boxes, features = every_box[:2]
        names, vectors = self.things
        logits = queries.logits(features, vectors)
        kept = box_math.best_apart(boxes, logits.max(1), _OVERLAP, _PROPOSALS)
        labels = [names[best] for best in logits[kept].argmax(1)]
        scores = 1 / (1 + np.exp(-logits[kept].max(1)))
        return Features(boxes[kept], features[kept], labels, scores.tolist())

    def describe(self, picture: Image.Image, boxes: np.ndarray) -> np.ndarray:
        """A given box takes the feature of the likeliest of those that lie about where it does."""
        own, features = self.every_box(picture)[:2]
        likelihood = queries.logits(features, self.things[1]).max(1)
        return features[(10 * box_math.pairwise_iou(boxes, own) + likelihood).argmax(1)]

    def every_box(self, picture: Image.Image, remember: bool = False) -> Features:
        """A box and a feature for each patch of the picture, most of which hold nothing.

        With `remember`, asking about the same picture again costs nothing.
        """
        with self._lock:
            (side, encode), (last, found) = self._photo_encoder, self._remembered
        if remember and found and picture == last:
            return found
        squashed = picture.resize((side, side), Image.Resampling.BICUBIC)
        boxes, features = encode(np.asarray(squashed)[None])
        found = Features(boxes.numpy()[0].clip(0, 1), features.numpy()[0])
        self._remembered = (picture, found) if remember else (None, None)
        return found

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

    @functools.cached_property
    def _photo_encoder(self) -> tuple[int, Callable[..., Any]]:
        import tensorflow as tf

        from wsgg.detectors.owl import checkpoint, network

        runtime.use_full_float32()
        encoder = network.PhotoEncoder(checkpoint.Weights(self._folder or published.download()))
        spec = tf.TensorSpec([1, encoder.side, encoder.side, 3], tf.uint8)
        encode = tf.function(encoder.call, [spec], jit_compile=True, autograph=False)
        return encoder.side, encode.get_concrete_function()

    @functools.cached_property
    def texts(self) -> "Texts":
        """Its text encoder, loaded at its first use."""
        from wsgg.detectors.owl.text import Texts

        return Texts(self._folder or published.download())


def _digest(folder: pathlib.Path) -> str:
    with (folder / published.WEIGHTS).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]
