"""A small graph in the form of the Object Detection API's frozen Faster R-CNN, and photos for it.

Its proposals are the left and the right half, and padding. A box's feature is its mean colour.
"""

import tensorflow as tf
from PIL import Image

RED, BLUE = (255, 0, 0), (0, 0, 255)
HALVES = [[0, 0, 1, 0.5], [0, 0.5, 1, 1]]


def halves(left=RED, right=BLUE, size=(60, 40)):
    picture = Image.new("RGB", size, right)
    picture.paste(left, (0, 0, size[0] // 2, size[1]))
    return picture


def write(folder, scale=1.0):
    with tf.Graph().as_default() as graph:
        pixels = tf.compat.v1.placeholder(tf.uint8, [None, None, None, 3], "image_tensor")
        values = tf.cast(pixels, tf.float32) * (scale / 255)
        boxes = tf.constant([*HALVES, [0] * 4], tf.float32) + 0 * tf.reduce_mean(values)
        crops = tf.image.crop_and_resize(values, boxes, [0] * 3, [17, 17])
        with tf.name_scope("SecondStageBoxPredictor"):
            features = tf.reduce_mean(crops, [1, 2], keepdims=True, name="AvgPool")
            logits = tf.reshape(tf.pad(features[:, 0, 0], [[0, 0], [1, 0]]), [-1, 4])
            tf.reshape(logits, [-1, 1, 4])
    folder.mkdir(parents=True)
    (folder / "frozen_inference_graph.pb").write_bytes(graph.as_graph_def().SerializeToString())
    return str(folder)
