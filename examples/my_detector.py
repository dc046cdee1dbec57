"""A detector of your own. This one boxes each plain colour, and describes it by a histogram.

It has no weights, and suits only pictures whose things have one colour each, such as diagrams.

    python -m wsgg.extract --imports=examples.my_detector --detector=colours \\
        --images=photos/ --output_dir=features/
"""

import numpy as np
from PIL import Image

from wsgg.data.features import Features
from wsgg.detectors.detector import DETECTORS, Detector

COLOURS = ["black", "blue", "green", "cyan", "red", "magenta", "yellow", "white"]
SMALLEST_SHARE = 0.02  # of the picture, for a colour to get a box


@DETECTORS.register("colours")
class ColourDetector(Detector):
    """One box around the pixels of each colour."""

    longer_side = 128  # Photos are reduced to this before they get here.

    def detect(self, picture: Image.Image) -> Features:
        """The boxes [N, 4] and their features [N, 8], the commonest colour first."""
        colours = nearest_colours(picture)
        shares = histogram(colours)
        found = [colour for colour in np.argsort(-shares) if shares[colour] >= SMALLEST_SHARE]
        boxes = np.array([box_around(colours == colour) for colour in found])
        features = self.describe(picture, boxes)
        # Labels and scores are optional. A score here is how much of its box the colour fills.
        labels = [COLOURS[colour] for colour in found]
        scores = [row[colour] for row, colour in zip(features, found, strict=True)]
        return Features(boxes, features, labels, scores)

    def describe(self, picture: Image.Image, boxes: np.ndarray) -> np.ndarray:
        """[N, 8]: each colour's share of each box. SGCls and PredCls call it on annotated boxes."""
        colours = nearest_colours(picture)
        pixels = (boxes.clip(0, 1) * np.tile(colours.shape, 2)).round().astype(int)
        crops = (colours[top:bottom, left:right] for top, left, bottom, right in pixels)
        return np.array([histogram(crop) for crop in crops])


def nearest_colours(picture: Image.Image) -> np.ndarray:
    """[height, width]: each pixel's place in COLOURS."""
    return (np.asarray(picture) >= 128) @ np.array([4, 2, 1])


def histogram(colours: np.ndarray) -> np.ndarray:
    """[8]: each colour's share of these pixels."""
    return np.bincount(colours.ravel(), minlength=len(COLOURS)) / max(colours.size, 1)


def box_around(mask: np.ndarray) -> np.ndarray:
    """[ymin, xmin, ymax, xmax] of the true pixels, as fractions of the picture."""
    ys, xs = mask.nonzero()
    return np.array([ys.min(), xs.min(), ys.max() + 1, xs.max() + 1]) / np.tile(mask.shape, 2)
