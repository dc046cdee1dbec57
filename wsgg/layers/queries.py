"""Asking an open-vocabulary detector's boxes about words, long after it has run."""

from typing import Any

EXTRA_NUMBERS = 2  # in a box's feature, after its embedding: a shift and a scale


def logits(features: Any, queries: Any) -> Any:
    """How well each box [..., N, W + 2] fits each unit vector [V, W], as [..., N, V].

    This is OWL-ViT's class head: (cosine + shift) x scale. It takes arrays or tensors.
    """
    embeddings, shift, scale = features[..., :-2], features[..., -2:-1], features[..., -1:]
    return (embeddings @ queries.T + shift) * scale
