"""OWL-ViT's two networks: CLIP's encoders, the photo's with a box and an embedding per patch."""

import functools
import itertools
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from wsgg.detectors.owl.checkpoint import Weights
from wsgg.detectors.owl.precision import product, short_floats
from wsgg.detectors.speed import FLOAT32

_MEAN, _DEVIATION = (0.48145466, 0.4578275, 0.40821073), (0.26862954, 0.26130258, 0.27577711)
# In these blocks a few hidden units are far larger than the rest, which 8 bits would then lose.
_UNEVEN = (0, 9, 10)


class Block(keras.Layer):
    """One transformer layer: attention, then a perceptron, each on normalised input."""

    def __init__(
        self, weights: Weights, name: str, heads: int, precision: str, is_even: bool
    ) -> None:
        super().__init__(trainable=False)
        self.heads, self.attention_type = heads, short_floats(precision)
        linear = functools.partial(weights.linear, precision=precision)
        self.attention_norm = weights.norm(f"{name}.layer_norm1")
        self.projections = linear(*(f"{name}.self_attn.{part}_proj" for part in "qkv"))
        self.mix = linear(f"{name}.self_attn.out_proj")
        self.perceptron_norm = weights.norm(f"{name}.layer_norm2")
        self.widen = linear(f"{name}.mlp.fc1")
        self.narrow = weights.linear(
            f"{name}.mlp.fc2", precision=precision if is_even else self.attention_type.name
        )
        self.built = True

    def call(self, tokens: tf.Tensor, causal: bool = False) -> tf.Tensor:
        """[B, length, width] to the same."""
        tokens += self.mix(self._attend(self.attention_norm(tokens), causal))
        hidden = self.widen(self.perceptron_norm(tokens))
        return tokens + self.narrow(hidden * tf.sigmoid(1.702 * hidden))  # CLIP's "quick" GELU

    def _attend(self, tokens: tf.Tensor, causal: bool) -> tf.Tensor:
        length, width = tf.shape(tokens)[1], tokens.shape[2]
        each, dtype = width // self.heads, self.attention_type
        parts = tf.reshape(self.projections(tokens), [-1, length, 3, self.heads, each])
        queries, keys, values = tf.unstack(tf.transpose(parts, [2, 0, 3, 1, 4]))
        logits = product(queries * each**-0.5, keys, dtype, transpose_b=True)
        if causal:
            logits = tf.where(tf.range(length)[:, None] >= tf.range(length), logits, -1e9)
        attended = product(tf.nn.softmax(logits), values, dtype)
        return tf.reshape(tf.transpose(attended, [0, 2, 1, 3]), [-1, length, width])


def _blocks(weights: Weights, tower: str, precision: str = FLOAT32) -> list[Block]:
    heads = weights.config[f"{tower}_config"]["num_attention_heads"]
    names = (f"owlvit.{tower}_model.encoder.layers.{i}" for i in itertools.count())
    present = itertools.takewhile(lambda name: f"{name}.mlp.fc1.weight" in weights, names)
    return [
        Block(weights, name, heads, precision, n not in _UNEVEN) for n, name in enumerate(present)
    ]


class PhotoEncoder(keras.Layer):
    """From pictures [B, side, side, 3] of bytes to a box and a feature for each of their patches.

    A feature is a unit embedding, then a shift and a scale: see `wsgg.layers.queries`.
    """

    def __init__(self, weights: Weights, precision: str = FLOAT32, zoom: float = 1) -> None:
        """`zoom` is the pictures' side, as a share of the one that the weights were trained at."""
        super().__init__(trainable=False)
        name, floats = "owlvit.vision_model", short_floats(precision).name
        self.patches = weights.linear(f"{name}.embeddings.patch_embedding", precision=floats)
        positions = weights[f"{name}.embeddings.position_embedding.weight"]
        self.first = keras.Variable(weights[f"{name}.embeddings.class_embedding"] + positions[0])
        trained = round((len(positions) - 1) ** 0.5)
        self.grid, self.patch = round(zoom * trained), round((self.patches.inputs / 3) ** 0.5)
        self.side = self.grid * self.patch
        square = tf.image.resize(positions[1:].reshape(trained, trained, -1), [self.grid] * 2)
        self.positions = keras.Variable(tf.reshape(square, [self.grid**2, -1]))
        self.first_norm = weights.norm(f"{name}.pre_layernorm")
        self.blocks = _blocks(weights, "vision", precision)
        self.last_norm = weights.norm(f"{name}.post_layernorm")
        self.merged_norm = weights.norm("layer_norm")
        self.box_head = [weights.linear(f"box_head.dense{i}") for i in range(3)]
        self.class_head = weights.linear(
            "class_head.dense0", "class_head.logit_shift", "class_head.logit_scale"
        )

    def in_stages(self, jit_compile: bool) -> Callable[[tf.Tensor], tuple[tf.Tensor, tf.Tensor]]:
        """The encoder as a function. Blocks of a kind share a program, to compile sooner."""
        stage = functools.partial(tf.function, autograph=False, jit_compile=jit_compile)
        embed, heads = stage(self._embed), stage(self._heads)
        kinds = {each.narrow.precision: each for each in self.blocks}
        block = stage(lambda kind, own, tokens: kinds[kind].stateless_call([], own, tokens)[0])

        def encode(pictures: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            tokens = embed(pictures)
            for each in self.blocks:
                own = list(map(tf.convert_to_tensor, each.variables))
                tokens = block(each.narrow.precision, own, tokens)
            return heads(tokens)

        return encode

    def _embed(self, pictures: tf.Tensor) -> tf.Tensor:
        cut = tf.reshape(pictures, [-1, self.grid, self.patch, self.grid, self.patch, 3])
        cut = tf.transpose(cut, [0, 1, 3, 5, 2, 4])
        cut = tf.reshape(cut, [-1, self.grid**2, 3 * self.patch**2])
        mean, deviation = np.repeat(np.array([_MEAN, _DEVIATION], np.float32), self.patch**2, 1)
        tokens = self.patches((tf.cast(cut, tf.float32) / 255 - mean) / deviation) + self.positions
        return self.first_norm(tf.concat([tf.zeros_like(tokens[:, :1]) + self.first, tokens], 1))

    def _heads(self, tokens: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Boxes [B, patches, 4] and their features."""
        tokens = self.last_norm(tokens)
        tokens = self.merged_norm(tokens[:, 1:] * tokens[:, :1])
        return self._boxes(tokens), self._features(tokens)

    def _boxes(self, tokens: tf.Tensor) -> tf.Tensor:
        for layer in self.box_head[:-1]:
            tokens = tf.nn.gelu(layer(tokens))
        # The head gives x, y, width and height, as offsets from a box of a patch's size there.
        y, x = np.indices((self.grid, self.grid)).reshape(2, -1) + 1
        patch = np.stack([x, y, np.ones_like(x), np.ones_like(y)], -1) / self.grid
        bias = np.log(patch + 1e-4) - np.log1p(1e-4 - patch)
        boxes = tf.sigmoid(self.box_head[-1](tokens) + bias.astype(np.float32))
        centre, size = boxes[..., 1::-1], boxes[..., :1:-1]
        return tf.clip_by_value(tf.concat([centre - size / 2, centre + size / 2], -1), 0.0, 1.0)

    def _features(self, tokens: tf.Tensor) -> tf.Tensor:
        embedding, shift, scale = tf.split(self.class_head(tokens), [-1, 1, 1], -1)
        return tf.concat([tf.math.l2_normalize(embedding, -1), shift, tf.nn.elu(scale) + 1], -1)


class TextEncoder(keras.Layer):
    """From token ids [B, length], padded with zeros, to a unit embedding for each text."""

    def __init__(self, weights: Weights) -> None:
        super().__init__(trainable=False)
        name = "owlvit.text_model"
        self.tokens = keras.Variable(weights[f"{name}.embeddings.token_embedding.weight"])
        self.positions = keras.Variable(weights[f"{name}.embeddings.position_embedding.weight"])
        self.blocks = _blocks(weights, "text")
        self.last_norm = weights.norm(f"{name}.final_layer_norm")
        self.projection = weights.linear("owlvit.text_projection")

    def call(self, ids: tf.Tensor) -> tf.Tensor:
        """The embeddings [B, width]. Attention is causal, so padding changes nothing."""
        tokens = tf.gather(self.tokens, ids) + self.positions.value[: tf.shape(ids)[1]]
        for block in self.blocks:
            tokens = block(tokens, causal=True)
        end = tf.argmax(ids, 1)  # The end-of-text token has the highest id.
        ends = tf.gather(self.last_norm(tokens), end, batch_dims=1)
        return tf.math.l2_normalize(self.projection(ends), -1)
