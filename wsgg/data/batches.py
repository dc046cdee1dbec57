"""Batches, with their shapes stated once, and the few static sizes that they are padded to.

B images, N proposals each, D numbers a feature. A batch's text graphs lie end to end, as M nodes,
K edges and A attributes, so that one large graph doesn't pad all the others.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from wsgg.data.features import Features
from wsgg.utils import limits

Array = Any  # a tensor, or a NumPy array on its way in

# XLA compiles once per shape, so proposals are padded to one of these, or to max_n_proposal.
_PROPOSAL_SIZES = (24, 36, 50, 72, 100, 150, 200, 300, 450, 700, 1000, 1500, limits.PROPOSALS)
# For a box that no detector chose. Of 0.5, 0.9 and 1, it does best on VRD's training photos.
UNKNOWN_SCORE = 0.9


class Proposals(NamedTuple):
    """Each image's boxes, and what the detector says of them.

    XLA has no strings, so a model gets `labels` as int32 ids: see `GraphGenerator.with_label_ids`.
    """

    boxes: Array  # float32 [B, N, 4]
    features: Array  # float32 [B, N, D]
    counts: Array  # int32 [B]; the rest of each image's N is padding
    labels: Array  # string [B, N]; "" where the detector gave none, or they aren't read
    scores: Array  # float32 [B, N]; UNKNOWN_SCORE in the same places

    @classmethod
    def spec(cls, width: int, label_type: tf.DType = tf.int32) -> Proposals:
        """The types and shapes, with B and N left open."""
        return cls(
            tf.TensorSpec([None, None, 4], tf.float32),
            tf.TensorSpec([None, None, width], tf.float32),
            tf.TensorSpec([None], tf.int32),
            tf.TensorSpec([None, None], label_type),
            tf.TensorSpec([None, None], tf.float32),
        )

    def real(self) -> tf.Tensor:
        """bool [B, N]: which proposals aren't padding."""
        return tf.range(tf.shape(self.boxes)[1]) < self.counts[:, None]


class TextGraphs(NamedTuple):
    """One text graph for each image, as word ids. All is int32 but for the last three.

    Padding has word 0 and refers to the last node, which is never a real one.
    """

    node_words: Array  # [M]
    node_images: Array  # [M]
    node_slots: Array  # [M]: the node's place in its image
    slot_nodes: Array  # [B, S]: the reverse
    edge_words: Array  # [K]
    edge_subjects: Array  # [K]: nodes
    edge_objects: Array  # [K]
    attribute_words: Array  # [A]
    attribute_nodes: Array  # [A]
    attribute_targets: Array  # float32 [A]: 1 for a known word's first mention on its node
    edge_draws: Array  # float32 [K, 2]: random numbers in [0, 1), for choosing negatives
    node_boxes: Array  # float32 [M, 4]: where a user has said that the node is, or zeros

    @classmethod
    def spec(cls) -> TextGraphs:
        """The types and shapes, with every size left open."""
        return cls._make([tf.TensorSpec([None], tf.int32)] * len(cls._fields))._replace(
            slot_nodes=tf.TensorSpec([None, None], tf.int32),
            attribute_targets=tf.TensorSpec([None]),
            edge_draws=tf.TensorSpec([None, 2]),
            node_boxes=tf.TensorSpec([None, 4]),
        )


class Batch(NamedTuple):
    """What a scene graph generator learns from in one step."""

    proposals: Proposals
    text: TextGraphs


class Capacity(NamedTuple):
    """The least sizes that a batch is padded to. One that needs more gets more: nothing is cut."""

    images: int
    proposals: int
    slots: int
    nodes: int
    edges: int
    attributes: int

    @classmethod
    def estimate(cls, sizes: np.ndarray, images: int) -> Capacity:
        """Room for most batches, from some images' proposals, nodes, edges and attributes [I, 4].

        A few rows of padding cost less than compiling a second shape. Many rows cost more.
        """
        deviation = math.sqrt(images) * sizes.std(axis=0)
        totals = images * sizes.mean(axis=0) + np.clip(48, 1.3 * deviation, 4.5 * deviation)
        _, nodes, edges, attributes = (8 * math.ceil((total + 1) / 8) for total in totals)
        proposals, slots, _, _ = sizes.max(axis=0).tolist()
        slots = 8 * math.ceil((1.5 * slots + 1) / 8)
        return cls(images, proposals, slots, nodes, edges, attributes)

    def text_sizes(self, needed: tf.Tensor) -> tf.Tensor:
        """S, M, K and A, all grown by halves until they are at least the four that are `needed`."""
        tiers = np.outer(1.5 ** np.arange(54), self[2:])  # The last is past any int32.
        table = tf.constant(np.minimum(tiers, 2**31 - 1).astype(np.int32))
        return table[tf.math.count_nonzero(tf.reduce_any(table < needed, 1))]


def proposal_sizes(most: int) -> list[int]:
    """The values that N can have, rising, if an image keeps at `most` so many proposals."""
    return sorted({min(size, most) for size in _PROPOSAL_SIZES})


def stack(found: Sequence[Features], images: int, size: int) -> Proposals:
    """Some images' proposals as one batch, padded to B = `images` and N = `size`."""
    batch = Proposals(
        np.zeros((images, size, 4), np.float32),
        np.zeros((images, size, found[0].features.shape[1]), np.float32),
        np.zeros(images, np.int32),
        np.full((images, size), b"", object),
        np.full((images, size), UNKNOWN_SCORE, np.float32),
    )
    for image, own in enumerate(found):
        batch.counts[image] = len(own.boxes)
        batch.boxes[image, : len(own.boxes)] = own.boxes
        batch.features[image, : len(own.boxes)] = own.features
        batch.labels[image, : len(own.labels)] = [t.encode(errors="replace") for t in own.labels]
        batch.scores[image, : len(own.scores)] = own.scores
    return batch


def select(found: Features, rows: Sequence[int]) -> Features:
    """Only these of an image's proposals."""
    return found._replace(
        boxes=found.boxes[list(rows)],
        features=found.features[list(rows)],
        labels=[found.labels[row] for row in rows] if len(found.labels) else (),
        scores=[found.scores[row] for row in rows] if len(found.scores) else (),
    )
