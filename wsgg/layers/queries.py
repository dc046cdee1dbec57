"""Asking an open-vocabulary detector's boxes about words, long after it has run."""

from typing import Any

import numpy as np

EXTRA_NUMBERS = 2  # in a box's feature, after its embedding: a shift and a scale


def logits(features: Any, queries: Any, ops: Any = np) -> Any:
    """How well each box [..., N, W + 2] fits each unit vector [V, W], as [..., N, V].

    This is OWL-ViT's class head: (cosine + shift) x scale. `ops` is numpy or tensorflow.
    """
    embeddings, shift, scale = features[..., :-2], features[..., -2:-1], features[..., -1:]
    return (embeddings @ ops.transpose(queries) + shift) * scale
