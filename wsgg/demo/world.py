"""A synthetic world of drawn scenes, with text graphs, noisy proposals and pixel features."""

from typing import NamedTuple

import numpy as np
from PIL import Image, ImageDraw

from wsgg.data.scene_graphs import BoxedTriples, TextGraph

PROPOSALS = 10
_SIZE, _GRID = 384, 6
FEATURE_WIDTH = 2 * 3 * _GRID**2

# Height and width as fractions of the picture, then parts: shape, colour, and x and y in 0 to 10.
_THINGS: dict[str, tuple[float, float, list[tuple[str, str, list[float]]]]] = {
    "house": (
        0.30,
        0.24,
        [
            ("rectangle", "wheat", [1, 4, 9, 10]),
            ("polygon", "firebrick", [0, 4, 5, 0, 10, 4]),
            ("rectangle", "sienna", [4, 6, 6, 10]),
        ],
    ),
    "tree": (
        0.36,
        0.20,
        [("rectangle", "saddlebrown", [4, 5, 6, 10]), ("ellipse", "darkgreen", [0, 0, 10, 7])],
    ),
    "car": (
        0.14,
        0.24,
        [
            ("rectangle", "royalblue", [0, 4, 10, 8]),
            ("rectangle", "navy", [2, 0, 8, 4]),
            ("ellipse", "black", [1, 6, 3.5, 10]),
            ("ellipse", "black", [6.5, 6, 9, 10]),
        ],
    ),
    "cat": (
        0.13,
        0.12,
        [
            ("ellipse", "darkorange", [0, 4, 8, 10]),
            ("ellipse", "darkorange", [5, 1, 10, 6]),
            ("polygon", "chocolate", [5, 3, 5.5, 0, 7.5, 2, 9.5, 0, 10, 3]),
        ],
    ),
    "bird": (
        0.09,
        0.14,
        [
            ("polygon", "purple", [0, 0, 5, 5, 10, 0, 7, 9, 3, 9]),
            ("ellipse", "indigo", [3.5, 5, 6.5, 10]),
        ],
    ),
    "ball": (
        0.10,
        0.10,
        [("ellipse", "crimson", [0, 0, 10, 10]), ("ellipse", "white", [3, 3, 7, 7])],
    ),
    "cloud": (
        0.12,
        0.24,
        [("ellipse", "white", [0, 3, 10, 10]), ("ellipse", "white", [2, 0, 7, 8])],
    ),
}
_FACTS = [
    ("cat", "on", "car"),
    ("cat", "on", "house"),
    ("bird", "on", "car"),
    ("bird", "above", "tree"),
    ("bird", "above", "house"),
    ("cloud", "above", "house"),
    ("cloud", "above", "tree"),
    ("ball", "beside", "tree"),
    ("ball", "beside", "cat"),
    ("cat", "beside", "tree"),
]
WORDS = sorted({word for fact in _FACTS for word in fact})


class Scene(NamedTuple):
    """One synthetic image, with what a record of it holds."""

    picture: Image.Image
    annotations: BoxedTriples
    text: TextGraph  # the same triples, with no boxes
    proposals: np.ndarray
    features: np.ndarray


def make_scene(rng: np.random.Generator) -> Scene:
    """One fact in each half of the picture."""
    picture = Image.new("RGB", (_SIZE, _SIZE), "lightskyblue")
    pen = ImageDraw.Draw(picture)
    pen.rectangle((0, 0.7 * _SIZE, _SIZE, _SIZE), fill="yellowgreen")
    empty = picture.copy()
    facts = [_FACTS[index] for index in rng.choice(len(_FACTS), 2, replace=False)]
    names, boxes = [], []
    for half, (subject, predicate, object_) in enumerate(facts):
        centre = 0.5 * half + rng.uniform(0.16, 0.22)
        base = _box(object_, rng.uniform(0.78, 0.95), centre, rng)
        bottom, centre = {
            "on": (base[0], centre),
            "above": (base[0] - rng.uniform(0.08, 0.2), centre),
            "beside": (base[2], base[3] + 0.08),
        }[predicate]
        names += [subject, object_]
        boxes += [_box(subject, bottom, centre, rng), base]
    for name, (ymin, xmin, ymax, xmax) in zip(names, boxes, strict=True):
        for shape, colour, points in _THINGS[name][2]:
            corners = np.reshape(points, (-1, 2)) / 10 * [xmax - xmin, ymax - ymin] + [xmin, ymin]
            getattr(pen, shape)((corners * _SIZE).ravel().tolist(), fill=colour)

    true = np.array(boxes)
    text = TextGraph(names, [(2 * n, fact[1], 2 * n + 1) for n, fact in enumerate(facts)])
    proposals = _propose(true, rng)
    # Like a detector's features, these are quiet where there is only backdrop.
    features = np.array([_describe(picture, box) - _describe(empty, box) for box in proposals])
    return Scene(picture, BoxedTriples(facts, true[::2], true[1::2]), text, proposals, features)


def _box(name: str, bottom: float, centre: float, rng: np.random.Generator) -> list[float]:
    height, width = np.multiply(_THINGS[name][:2], rng.uniform(0.85, 1.15))
    return [bottom - height, centre - width / 2, bottom, centre + width / 2]


def _propose(true: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each thing's box, shaken, among random ones."""
    shaken = true + rng.normal(0, 0.05, true.shape) * np.tile(true[:, 2:] - true[:, :2], 2)
    corners = rng.uniform(0, 0.75, (PROPOSALS - len(true), 2))
    stray = np.hstack([corners, corners + rng.uniform(0.08, 0.25, corners.shape)])
    return rng.permutation(np.vstack([shaken, stray])).clip(0, 1)


def _describe(picture: Image.Image, box: np.ndarray) -> np.ndarray:
    """Thumbnails of the box and of its surroundings."""
    corners = box[[1, 0, 3, 2]]
    regions = corners, (corners + np.array([-0.1, -0.1, 0.1, 0.1])).clip(0, 1)
    thumbnails = [
        np.asarray(picture.resize((_GRID, _GRID), Image.Resampling.BOX, tuple(region * _SIZE)))
        for region in regions
    ]
    return np.ravel(thumbnails) / 128 * np.repeat([1, 0.3], FEATURE_WIDTH // 2)
