"""Brings what earlier releases stored up to today's format, as it is read. No file is rewritten.

Format 1 differs from format 2 in three ways:

- A weight is named by the last two parts of its path, and not by all of it.
- There is no list of the detector's labels: a label's id is its hash.
- An export's `serve_named` takes the labels' ids and the scores as two more columns of features.
"""

from collections.abc import Callable, Collection
from typing import Any

import numpy as np

FORMAT = 2  # of everything in a model folder, and of an export
_LABEL_BUCKETS = 2048


def weight_names(
    arrays: dict[str, np.ndarray], version: int, paths: Collection[str]
) -> dict[str, np.ndarray]:
    """A checkpoint's weights or optimizer slots, by the model's `paths` for them."""
    if version > 1:
        return arrays
    return {
        next((path for path in paths if path.endswith(f"/{name}")), name): value
        for name, value in arrays.items()
    }


def vocabularies(arrays: dict[str, np.ndarray], version: int) -> dict[str, np.ndarray]:
    """The arrays of vocabularies.npz. The first folders of format 1 have no roles."""
    if version > 1:
        return arrays
    arrays = dict(arrays)
    if "training_words" in arrays:
        arrays |= {"labels_words": np.array([""]), "labels_vectors": np.zeros((1, 0))}
    for name in [key.removesuffix("_words") for key in arrays if key.endswith("_words")]:
        arrays.setdefault(f"{name}_roles", np.zeros(len(arrays[f"{name}_words"]), int))
        arrays[f"{name}_buckets"] = np.array(_LABEL_BUCKETS if name == "labels" else 0)
    return arrays


def functions(loaded: Any, version: int) -> tuple[Callable, Callable | None]:
    """`serve` and `serve_named` of an export that has them whole, and not in stages."""
    # The lambda keeps `loaded`, and so its weights, alive.
    return lambda *inputs: loaded.serve(*inputs), _serve_named(loaded, version)


def _serve_named(loaded: Any, version: int) -> Callable | None:
    """The function for SGCls and PredCls. The first exports of format 1 have none."""
    if not hasattr(loaded, "serve_named"):
        return None
    if version > 1:
        return lambda *inputs: loaded.serve_named(*inputs)
    import tensorflow as tf

    def serve(names: Any, boxes: Any, features: Any, counts: Any, *detections: Any) -> Any:
        if detections:
            labels, scores = detections
            ids = tf.strings.to_hash_bucket_fast(tf.strings.lower(labels), _LABEL_BUCKETS)
            features = tf.concat([features, tf.stack([tf.cast(ids, tf.float32), scores], -1)], -1)
        return loaded.serve_named(boxes, features, counts, names)

    return serve
