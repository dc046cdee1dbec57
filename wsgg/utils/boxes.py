"""Boxes are [ymin, xmin, ymax, xmax], as fractions of the image."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from wsgg.utils.errors import UserError

SIDES = ("ymin", "xmin", "ymax", "xmax")


def pairwise_iou(first: Any, second: Any, ops: Any = np) -> Any:
    """[..., A, 4] and [..., B, 4] to [..., A, B]. `ops` is numpy or tensorflow."""
    a = [first[..., :, None, side] for side in range(4)]
    b = [second[..., None, :, side] for side in range(4)]

    def area(ymin: Any, xmin: Any, ymax: Any, xmax: Any) -> Any:
        return ops.maximum(ymax - ymin, 0.0) * ops.maximum(xmax - xmin, 0.0)

    top, left = ops.maximum(a[0], b[0]), ops.maximum(a[1], b[1])
    shared = area(top, left, ops.minimum(a[2], b[2]), ops.minimum(a[3], b[3]))
    return shared / ops.maximum(area(*a) + area(*b) - shared, 1e-10)


def check(boxes: np.ndarray, where: str) -> None:
    """Refuses [N, 4] boxes in another convention. A box may reach a little past the image."""
    faults = {
        "isn't finite": ~np.isfinite(boxes).all(axis=1),
        "looks like pixels": (np.abs(boxes - 0.5) > 1).any(axis=1),
        "ends before it starts": (boxes[:, 2:] < boxes[:, :2]).any(axis=1),
    }
    for problem, rows in faults.items():
        if rows.any():
            box = ", ".join(f"{side:g}" for side in boxes[rows.argmax()])
            raise UserError(
                f"{where}: the box [{box}] {problem}; "
                f"a box is [{', '.join(SIDES)}], as fractions of the image"
            )


def to_text(box: Sequence[float], width: float | None, height: float | None) -> str:
    """For people: "(x 10-90, y 5-60)", in pixels if the photo's size is known."""
    scaled = np.multiply(box, [height or 1, width or 1] * 2)
    top, left, bottom, right = (f"{side:.{0 if width else 2}f}" for side in scaled)
    return f"(x {left}-{right}, y {top}-{bottom})"
