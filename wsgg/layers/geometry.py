"""Boxes as inputs, each number scaled to a spread of about 1."""

import tensorflow as tf

SHAPE_WIDTH, PAIR_WIDTH = 9, 41
_THINNEST = 0.01


def own_shape(boxes: tf.Tensor) -> tf.Tensor:
    """[..., 4] to [..., SHAPE_WIDTH]: where a box is, its size and its aspect."""
    size = _size(boxes)
    log = tf.math.log(size)
    return tf.concat(
        [4 * boxes - 2, 4 * size - 2, log + 1.3, 2 * (log[..., :1] - log[..., 1:])], -1
    )


def pair(first: tf.Tensor, second: tf.Tensor, with_shapes: bool = True) -> tf.Tensor:
    """Two [..., 4], which broadcast, to [..., PAIR_WIDTH]: their offset, overlap and shapes."""
    sizes = _size(first), _size(second)
    offset = (second[..., :2] + second[..., 2:] - first[..., :2] - first[..., 2:]) / 2
    shared = tf.minimum(first[..., 2:], second[..., 2:]) - tf.maximum(
        first[..., :2], second[..., :2]
    )
    overlap, gap = tf.maximum(shared, 0.0), tf.minimum(shared, 0.0)
    both, *areas = (each[..., :1] * each[..., 1:] for each in (overlap, *sizes))
    parts = [3 * offset, 3 * tf.abs(offset), 4 * gap, 4 * both / (sum(areas) - both)]
    parts += [tf.math.log(sizes[0]) - tf.math.log(sizes[1])]
    for boxes, size, area in zip((first, second), sizes, areas, strict=True):
        distance = tf.math.log(1 + 1.5 * tf.abs(offset) / size)
        parts += [tf.sign(offset) * distance, distance, 3 * both / area - 1, 2 * overlap / size - 1]
        shape = own_shape(boxes) / 2 + tf.zeros_like(both)
        parts += [shape if with_shapes else tf.zeros_like(shape)]
    return tf.concat(parts, -1)


def log_area(boxes: tf.Tensor) -> tf.Tensor:
    """[..., 4] to [...]: the logarithm of the share of the image that a box covers."""
    return tf.reduce_sum(tf.math.log(_size(boxes)), -1)


def _size(boxes: tf.Tensor) -> tf.Tensor:
    return tf.maximum(boxes[..., 2:] - boxes[..., :2], _THINNEST)
