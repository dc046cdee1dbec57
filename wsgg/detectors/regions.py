"""Boxes and features from a square grid of patches."""

import numpy as np

from wsgg.utils.boxes import pairwise_iou

_SPLITS = 20
_SMALLEST_PIECE = 0.35  # of a region's largest: specks elsewhere don't stretch its box


def regions(distances: np.ndarray, side: int) -> np.ndarray:
    """Boxes [N, 4] of the parts that Ward's clustering splits the grid into, the coarsest first.

    They find what a detector has no class for: sky, roads, buildings, clothes. `distances` [P, P]
    are between the features of the P = side x side patches.
    """
    from scipy import ndimage  # Late, as it belongs to the images extra.
    from scipy.cluster import hierarchy

    tree = hierarchy.linkage(distances[np.triu_indices(side**2, 1)], "ward")[:, :2].astype(int)
    members = [[patch] for patch in range(side**2)]
    for first, second in tree.tolist():
        members.append(members[first] + members[second])
    boxes = []
    for cluster in tree[::-1][:_SPLITS].ravel():
        inside = np.bincount(members[cluster], minlength=side**2).reshape(side, side)
        pieces, _ = ndimage.label(inside, np.ones((3, 3)))
        sizes = np.bincount(pieces.ravel())[1:]
        ys, xs = np.isin(
            pieces, 1 + np.flatnonzero(sizes >= _SMALLEST_PIECE * sizes.max())
        ).nonzero()
        boxes.append([ys.min(), xs.min(), ys.max() + 1, xs.max() + 1])
    return np.array(boxes) / side


def distinct(boxes: np.ndarray, threshold: float, most: int) -> list[int]:
    """The rows of the first `most` boxes [N, 4] whose IoU with each earlier kept one is low."""
    clashes, kept = pairwise_iou(boxes, boxes) > threshold, list[int]()
    for row in range(len(boxes)):
        if len(kept) < most and not clashes[row, kept].any():
            kept.append(row)
    return kept


def pooling(boxes: np.ndarray, side: int) -> np.ndarray:
    """Weights [N, side x side] that average the patches in each of the boxes [N, 4], by area."""

    def shares(starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        starts = np.clip(starts * side, 0, side - 1e-3)[:, None]
        ends = np.maximum(ends[:, None] * side, starts + 1e-3)  # A point has its own patch.
        cells = np.arange(side)
        covered = (np.minimum(ends, cells + 1) - np.maximum(starts, cells)).clip(0)
        return covered / covered.sum(axis=1, keepdims=True)

    ymin, xmin, ymax, xmax = boxes.astype(float).T
    both = shares(ymin, ymax)[:, :, None] * shares(xmin, xmax)[:, None]
    return both.reshape(len(boxes), -1).astype(np.float32)
