"""Batches, with their shapes stated once, and the few static sizes that they are padded to.

B images, N proposals each, D numbers a feature. A batch's text graphs lie end to end, as M nodes,
K edges and A attributes, so that one large graph doesn't pad all the others.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from wsgg.data.scene_graphs import TextGraph, split_node
from wsgg.data.vocabulary import Vocabulary
from wsgg.utils import limits

Array = Any  # a NumPy array on the way in, a tensor in the model

# XLA compiles once per shape, so proposals are padded to one of these, or to max_n_proposal.
PROPOSAL_SIZES = (24, 36, 50, 72, 100, 150, 200, 300, 450, 700, 1000, 1500, limits.PROPOSALS)


class Proposals(NamedTuple):
    boxes: Array  # float32 [B, N, 4]
    features: Array  # float32 [B, N, D]
    counts: Array  # int32 [B]; the rest of each image's N is padding


class TextGraphs(NamedTuple):
    """int32 but for the last two. Padding has word 0 and refers to the last node, never real."""

    node_words: Array  # [M]
    node_images: Array  # [M]
    node_slots: Array  # [M]: the node's place in its image
    slot_nodes: Array  # [B, S]: the reverse
    edge_words: Array  # [K]
    edge_subjects: Array  # [K]
    edge_objects: Array  # [K]
    attribute_words: Array  # [A]
    attribute_nodes: Array  # [A]
    attribute_targets: Array  # float32 [A]: 1 for a known word's first mention on its node
    edge_draws: Array  # float32 [K, 2] in [0, 1): they choose a false subject and object


class Batch(NamedTuple):
    proposals: Proposals
    text: TextGraphs


class Example(NamedTuple):
    """An image with one of its text graphs, as word ids."""

    boxes: np.ndarray
    features: np.ndarray
    nodes: list[int]
    edges: list[tuple[int, int, int]]  # subject node, word, object node
    attributes: list[tuple[int, int, bool]]  # node, word, whether it is a target
    draws: np.ndarray


def make_example(
    boxes: np.ndarray,
    features: np.ndarray,
    graph: TextGraph,
    vocabulary: Vocabulary,
    parse_attributes: bool,
    rng: np.random.Generator,
) -> Example:
    if not len(boxes):
        graph = TextGraph()  # There is nothing to ground it on.
    nodes, attributes = [], []
    for node, text in enumerate(graph.nodes):
        name, modifiers = split_node(text) if parse_attributes else (text, [])
        nodes.append(vocabulary.id(name))
        seen = {0}
        for word in map(vocabulary.id, modifiers):
            attributes.append((node, word, word not in seen))
            seen.add(word)
    edges = [(s, vocabulary.id(predicate), o) for s, predicate, o in graph.edges]
    draws = rng.random((len(edges), 2), np.float32)
    return Example(boxes, features, nodes, edges, attributes, draws)


def proposal_size(count: int, most: int) -> int:
    return min(most, next(size for size in PROPOSAL_SIZES if size >= count))


class Capacity(NamedTuple):
    """The static sizes of a batch."""

    images: int
    proposals: int
    slots: int
    nodes: int
    edges: int
    attributes: int

    @classmethod
    def estimate(cls, sizes: np.ndarray, images: int, most_proposals: int) -> "Capacity":
        """Room for most batches, from the `size_of` a sample of the data.

        A few rows of padding cost less than compiling a second shape. Many rows cost more.
        """
        deviation = math.sqrt(images) * sizes.std(axis=0)
        totals = images * sizes.mean(axis=0) + np.clip(48, 1.3 * deviation, 4.5 * deviation)
        _, nodes, edges, attributes = (8 * math.ceil((total + 1) / 8) for total in totals)
        proposals, slots, _, _ = sizes.max(axis=0).tolist()
        slots = 8 * math.ceil((1.5 * slots + 1) / 8)
        return cls(
            images, proposal_size(proposals, most_proposals), slots, nodes, edges, attributes
        )

    def holding(self, examples: Sequence[Example], most_proposals: int) -> "Capacity":
        """This capacity, its text part grown until the examples fit. Nothing is ever cut."""
        sizes = np.array([size_of(example) for example in examples]).reshape(-1, 4)
        proposals, slots, _, _ = sizes.max(axis=0, initial=0).tolist()
        _, nodes, edges, attributes = sizes.sum(axis=0).tolist()
        text = np.array(self[2:])
        while (text < [slots, nodes + 1, edges, attributes]).any():
            text += text // 2
        proposals = proposal_size(max(proposals, self.proposals), most_proposals)
        return Capacity(self.images, proposals, *text.tolist())


def size_of(example: Example) -> tuple[int, int, int, int]:
    return len(example.boxes), len(example.nodes), len(example.edges), len(example.attributes)


def pad_proposals(
    images: Sequence[tuple[np.ndarray, np.ndarray]], shape: tuple[int, int, int]
) -> Proposals:
    """Each image's (boxes, features), padded to `shape`: B, N, D."""
    batch = Proposals(
        np.zeros((*shape[:2], 4), np.float32),
        np.zeros(shape, np.float32),
        np.zeros(shape[0], np.int32),
    )
    for image, (boxes, features) in enumerate(images):
        batch.boxes[image, : len(boxes)] = boxes
        batch.features[image, : len(boxes)] = features
        batch.counts[image] = len(boxes)
    return batch


def collate(examples: Sequence[Example], capacity: Capacity, width: int) -> Batch:
    nodes: list[tuple] = []
    edges: list[tuple] = []
    attributes: list[tuple] = []
    spare = capacity.nodes - 1
    slot_nodes = np.full((capacity.images, capacity.slots), spare, np.int32)
    draws = np.zeros((capacity.edges, 2), np.float32)
    for image, example in enumerate(examples):
        first = len(nodes)
        slot_nodes[image, : len(example.nodes)] = range(first, first + len(example.nodes))
        draws[len(edges) : len(edges) + len(example.edges)] = example.draws
        nodes += [(word, image, slot) for slot, word in enumerate(example.nodes)]
        edges += [(word, first + s, first + o) for s, word, o in example.edges]
        attributes += [(word, first + node, target) for node, word, target in example.attributes]

    def columns(rows: list[tuple], size: int, padding: tuple) -> np.ndarray:
        return np.array(rows + [padding] * (size - len(rows)), np.int32).T.copy()

    node_words, node_images, node_slots = columns(nodes, capacity.nodes, (0, 0, 0))
    edge_words, subjects, objects = columns(edges, capacity.edges, (0, spare, spare))
    words, owners, targets = columns(attributes, capacity.attributes, (0, spare, 0))
    text = TextGraphs(
        node_words=node_words,
        node_images=node_images,
        node_slots=node_slots,
        slot_nodes=slot_nodes,
        edge_words=edge_words,
        edge_subjects=subjects,
        edge_objects=objects,
        attribute_words=words,
        attribute_nodes=owners,
        attribute_targets=targets.astype(np.float32),
        edge_draws=draws,
    )
    images = [(example.boxes, example.features) for example in examples]
    return Batch(pad_proposals(images, (capacity.images, capacity.proposals, width)), text)
