"""OWL-ViT's two networks: CLIP's encoders, the photo's with a box and an embedding per patch."""

import itertools

import keras
import numpy as np
import tensorflow as tf

from wsgg.detectors.owl.checkpoint import Weights

_MEAN, _DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)


class Block(keras.Layer):
    """One transformer layer: attention, then a perceptron, each on normalised input."""

    def __init__(self, weights: Weights, name: str, heads: int, causal: bool) -> None:
        super().__init__()
        self.heads, self.causal = heads, causal
        self.attention_norm = weights.norm(f"{name}.layer_norm1")
        self.projections = weights.dense(*(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        self.mix = weights.dense(f"{name}.self_attn.out_proj")
        self.perceptron_norm = weights.norm(f"{name}.layer_norm2")
        self.widen = weights.dense(f"{name}.mlp.fc1")
        self.narrow = weights.dense(f"{name}.mlp.fc2")

    def call(self, tokens: tf.Tensor) -> tf.Tensor:
        """[B, length, width] to the same."""
        tokens += self.mix(self._attend(self.attention_norm(tokens)))
        hidden = self.widen(self.perceptron_norm(tokens))
        return tokens + self.narrow(hidden * tf.sigmoid(1.702 * hidden))  # CLIP's "quick" GELU

    def _attend(self, tokens: tf.Tensor) -> tf.Tensor:
        length, width = tf.shape(tokens)[1], tokens.shape[2]
        parts = tf.reshape(
            self.projections(tokens), [-1, length, 3, self.heads, width // self.heads]
        )
        queries, keys, values = tf.unstack(tf.transpose(parts, [2, 0, 3, 1, 4]))
        logits = tf.matmul(queries * (width // self.heads) ** -0.5, keys, transpose_b=True)
        if self.causal:
            logits = tf.where(tf.range(length)[:, None] >= tf.range(length), logits, -1e9)
        attended = tf.matmul(tf.nn.softmax(logits), values)
        return tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [-1, length, width])


def _blocks(weights: Weights, tower: str, causal: bool) -> list[Block]:
    heads = weights.config[f"{tower}_config"]["num_attention_heads"]
    names = (f"owlvit.{tower}_model.encoder.layers.{i}" for i in itertools.count())
    present = itertools.takewhile(lambda name: f"{name}.mlp.fc1.weight" in weights, names)
    return [Block(weights, name, heads, causal) for name in present]


class PhotoEncoder(keras.Layer):
    """From pictures [B, side, side, 3] of bytes to a box and a feature for each of their patches.

    A feature is a unit embedding, then a shift and a scale: see `wsgg.layers.queries`.
    """

    def __init__(self, weights: Weights) -> None:
        super().__init__(trainable=False)
        name = "owlvit.vision_model"
        self.patches = weights.dense(f"{name}.embeddings.patch_embedding")
        self.class_token = weights.table(f"{name}.embeddings.class_embedding", self)
        self.positions = weights.table(f"{name}.embeddings.position_embedding.weight", self)
        self.first_norm = weights.norm(f"{name}.pre_layernorm")
        self.blocks = _blocks(weights, "vision", causal=False)
        self.last_norm = weights.norm(f"{name}.post_layernorm")
        self.merged_norm = weights.norm("layer_norm")
        self.box_head = [
            weights.dense(f"box_head.dense{i}", activation=activation)
            for i, activation in enumerate(["gelu", "gelu", None])
        ]
        self.class_head = weights.dense(
            "class_head.dense0", "class_head.logit_shift", "class_head.logit_scale"
        )
        self.grid = round((self.positions.shape[0] - 1) ** 0.5)
        self.patch = round((self.patches.kernel.shape[0] / 3) ** 0.5)
        self.side = self.grid * self.patch

    def call(self, pictures: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Boxes [B, patches, 4], which may reach past the picture's edge, and their features."""
        pixels = (tf.cast(pictures, tf.float32) / 255 - _MEAN) / _DEVIATION
        cut = tf.reshape(pixels, [-1, self.grid, self.patch, self.grid, self.patch, 3])
        cut = tf.transpose(cut, [0, 1, 3, 5, 2, 4])
        tokens = self.patches(tf.reshape(cut, [-1, self.grid**2, 3 * self.patch**2]))
        first = tf.zeros_like(tokens[:, :1]) + self.class_token
        tokens = self.first_norm(tf.concat([first, tokens], 1) + self.positions)
        for block in self.blocks:
            tokens = block(tokens)
        tokens = self.last_norm(tokens)
        tokens = self.merged_norm(tokens[:, 1:] * tokens[:, :1])
        return self._boxes(tokens), self._features(tokens)

    def _boxes(self, tokens: tf.Tensor) -> tf.Tensor:
        for layer in self.box_head:
            tokens = layer(tokens)
        # The head gives x, y, width and height, as offsets from a box of a patch's size there.
        y, x = np.indices((self.grid, self.grid)).reshape(2, -1) + 1
        patch = np.stack([x, y, np.ones_like(x), np.ones_like(y)], -1) / self.grid
        bias = np.log(patch + 1e-4) - np.log1p(1e-4 - patch)
        boxes = tf.sigmoid(tokens + bias.astype(np.float32))
        centre, size = boxes[..., 1::-1], boxes[..., :1:-1]
        return tf.concat([centre - size / 2, centre + size / 2], -1)

    def _features(self, tokens: tf.Tensor) -> tf.Tensor:
        embedding, shift, scale = tf.split(self.class_head(tokens), [-1, 1, 1], -1)
        return tf.concat([tf.math.l2_normalize(embedding, -1), shift, tf.nn.elu(scale) + 1], -1)


class TextEncoder(keras.Layer):
    """From token ids [B, length], padded with zeros, to a unit embedding for each text."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(trainable=False)
        name = "owlvit.text_model"
        self.tokens = weights.table(f"{name}.embeddings.token_embedding.weight", self)
        self.positions = weights.table(f"{name}.embeddings.position_embedding.weight", self)
        self.blocks = _blocks(weights, "text", causal=True)
        self.last_norm = weights.norm(f"{name}.final_layer_norm")
        self.projection = weights.dense("owlvit.text_projection")

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """The embeddings [B, width]. Attention is causal, so padding changes nothing."""
        tokens = tf.gather(self.tokens, ids) + self.positions.value[: tf.shape(ids)[1]]
        for block in self.blocks:
            tokens = block(tokens)
        end = tf.argmax(ids, 1)  # The end-of-text token has the highest id.
        ends = tf.gather(self.last_norm(tokens), end, batch_dims=1)
        return tf.math.l2_normalize(self.projection(ends), -1)
