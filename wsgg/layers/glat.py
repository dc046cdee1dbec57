"""GLAT's encoder (Zareian et al., ECCV 2020, section 3.1), for use in any Keras model."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

_UNSEEN = -1e9


@keras.saving.register_keras_serializable(package="wsgg")
class GLAT(keras.layers.Layer):
    """Transformer layers in which some heads attend only along a scene graph's edges.

    Inputs, for B graphs of N nodes (entities and predicates alike):
        nodes: [B, N, W].
        subject_edges, object_edges: [B, N, N], nonzero where a predicate and its subject, or its
            object, are joined. Either direction is enough.
        mask: [B, N], false for padding. By default the Keras mask of `nodes`, or else all true.

    Returns [B, N, W], zero for padding. Each layer computes

        x += Linear(concat over heads of softmax(Q K^T / sqrt(head_width), over allowed nodes) V)
        x += Linear(gelu(Linear(x)))

    with a layer normalization before each line, and one after the last layer. A global head may see
    every node, a subject or an object head the node's neighbours by that kind of edge, and a
    neighbour head those by either. A head that sees nothing gives zero. With `equal_weights` heads
    average what they see, as a graph convolution does.
    """

    def __init__(
        self,
        layers: int = 6,
        global_heads: int = 4,
        subject_heads: int = 2,
        object_heads: int = 2,
        neighbour_heads: int = 0,
        head_width: int = 64,
        feed_forward_width: int = 300,
        equal_weights: bool = False,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.heads = (global_heads, subject_heads, object_heads, neighbour_heads)
        if min(self.heads) < 0 or min(sum(self.heads), layers, head_width, feed_forward_width) < 1:
            raise ValueError(
                f"GLAT needs a layer, a head and widths above 0; got layers={layers}, heads="
                f"{self.heads}, head_width={head_width}, feed_forward_width={feed_forward_width}"
            )
        self.depth, self.head_width, self.feed_forward_width = (
            layers,
            head_width,
            feed_forward_width,
        )
        self.equal_weights = equal_weights
        self.drop = keras.layers.Dropout(dropout, dtype=self.dtype_policy)
        self.supports_masking = True

    def build(self, nodes_shape: tuple) -> None:
        """Makes the layers, for nodes [B, N, W]."""
        width, inner = nodes_shape[-1], sum(self.heads) * self.head_width

        def dense(name: str, inputs: int, units: int, **options: Any) -> keras.layers.Layer:
            layer = keras.layers.Dense(units, name=name, dtype=self.dtype_policy, **options)
            layer.build((None, inputs))
            return layer

        def norm(name: str) -> keras.layers.Layer:
            layer = keras.layers.LayerNormalization(
                epsilon=1e-5, name=name, dtype=self.dtype_policy
            )
            layer.build((None, None, width))
            return layer

        parts = 1 if self.equal_weights else 3
        self.blocks = [
            [
                norm(f"attention_norm_{n}"),
                dense(f"heads_{n}", width, parts * inner, use_bias=False),
                dense(f"joined_{n}", inner, width),
                norm(f"feed_forward_norm_{n}"),
                dense(f"widen_{n}", width, self.feed_forward_width, activation=_gelu),
                dense(f"narrow_{n}", self.feed_forward_width, width),
            ]
            for n in range(self.depth)
        ]
        self.last_norm = norm("last_norm")

    def call(
        self,
        nodes: Any,
        subject_edges: Any,
        object_edges: Any,
        mask: Any = None,
        nodes_mask: Any = None,
        training: bool | None = None,
        drop: Callable[[Any], Any] | None = None,
    ) -> Any:
        """See the class. `drop` replaces Keras's dropout, for a caller that makes its own masks."""
        mask = nodes_mask if mask is None else mask
        real = ops.ones_like(nodes[..., 0], "bool") if mask is None else ops.cast(mask, "bool")
        allowed = self._allowed(subject_edges, object_edges, real)
        drop = drop or (lambda values: self.drop(values, training=training))
        nodes = ops.where(real[..., None], nodes, ops.zeros_like(nodes))
        for attention_norm, heads, joined, feed_forward_norm, widen, narrow in self.blocks:
            nodes += drop(joined(self._attend(heads(attention_norm(nodes)), allowed)))
            nodes += drop(narrow(widen(feed_forward_norm(nodes))))
        return ops.where(real[..., None], self.last_norm(nodes), ops.zeros_like(nodes))

    def _allowed(self, subject_edges: Any, object_edges: Any, real: Any) -> Any:
        """[B, H, N, N]: whom each head lets each node see."""
        subjects, objects = (ops.cast(edges, "bool") for edges in (subject_edges, object_edges))
        subjects, objects = (ops.logical_or(e, ops.swapaxes(e, 1, 2)) for e in (subjects, objects))
        kinds = [ops.ones_like(subjects), subjects, objects, ops.logical_or(subjects, objects)]
        heads = [kind for kind, count in zip(kinds, self.heads, strict=True) for _ in range(count)]
        return ops.logical_and(ops.stack(heads, 1), real[:, None, None])

    def _attend(self, projected: Any, allowed: Any) -> Any:
        batch, size, heads = ops.shape(projected)[0], ops.shape(projected)[1], sum(self.heads)
        parts = 1 if self.equal_weights else 3
        projected = ops.reshape(projected, (batch, size, parts, heads, self.head_width))
        values, *rest = ops.unstack(ops.transpose(projected, (2, 0, 3, 1, 4)), parts)
        scores = 0.0
        if rest:
            scores = ops.matmul(rest[0] * self.head_width**-0.5, ops.swapaxes(rest[1], 2, 3))
        # In float32, whatever the layer's precision.
        weights = ops.softmax(ops.where(allowed, ops.cast(scores, "float32"), _UNSEEN))
        seen = ops.matmul(ops.cast(weights, values.dtype), values)
        seen = ops.swapaxes(seen * ops.cast(ops.any(allowed, -1, keepdims=True), seen.dtype), 1, 2)
        return ops.reshape(seen, (batch, size, heads * self.head_width))

    def compute_mask(self, nodes: Any, previous_mask: Any = None) -> Any:
        """The output has the input's mask."""
        return previous_mask

    def compute_output_shape(self, nodes_shape: tuple) -> tuple:
        """The output has the shape of `nodes`."""
        return nodes_shape

    def get_config(self) -> dict[str, Any]:
        """The constructor's arguments, for a .keras file."""
        kinds = ("global_heads", "subject_heads", "object_heads", "neighbour_heads")
        return super().get_config() | {
            "layers": self.depth,
            **dict(zip(kinds, self.heads, strict=True)),
            "head_width": self.head_width,
            "feed_forward_width": self.feed_forward_width,
            "equal_weights": self.equal_weights,
            "dropout": self.drop.rate,
        }


def _gelu(values: Any) -> Any:
    return ops.gelu(values, approximate=True)
