"""The interface of a detector, and finding the one that a model's features came from."""

import pathlib
from collections.abc import Sequence
from typing import Protocol

import numpy as np
from PIL import Image

from wsgg.data import extractors
from wsgg.data.features import Features
from wsgg.utils.errors import UserError


class Detector(Protocol):
    identity: str  # "family/version/digest of the weights": equal ones give equal features
    longer_side: int  # Larger photos gain nothing.
    batch_size: int
    seconds: float  # spent in its networks so far

    def __call__(
        self, pictures: Sequence[Image.Image], boxes: Sequence[np.ndarray] | None = None
    ) -> list[Features]:
        """Each picture's proposals, the best first, or its given `boxes`."""


def load(source: str | None = None) -> Detector:
    """`source` is "default", a folder with the default's two models, or Faster R-CNN's download."""
    path = None if source in (None, "default") else pathlib.Path(str(source))
    if path and not path.exists():
        raise UserError(
            f"{path}: the detector must be 'default', or a folder or a file that exists"
        )
    if path and not (path / "dinov2-small").is_dir():
        from wsgg.detectors.faster_rcnn import FasterRCNN

        return FasterRCNN(path)
    try:
        from wsgg.detectors.detr_dino import DetrDino

        return DetrDino(path)
    except ImportError as error:
        raise UserError(
            f"the default detector needs the images extra: pip install '.[images]' ({error})"
        ) from error


def load_for(extractor: str, source: str | None) -> Detector:
    """The detector of a model that was trained on the features of `extractor`, which can be ""."""
    if not (source or extractor):
        raise UserError(
            "the model's features don't say which detector made them; name it with --detector"
        )
    if not source and extractor.startswith(extractors.FASTER_RCNN):
        raise UserError("the model needs Faster R-CNN: name its download with --detector")
    detector = load(source)
    extractors.check(detector.identity, extractor, "the detector")
    return detector
