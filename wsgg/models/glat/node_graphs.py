"""Scene graphs as GLAT reads them: a node for each entity and for each predicate.

A graph is int32 [N, 4], a row per node: its word, its subject's and its object's rows (-1 for an
entity), and the word that it should have (0 if that isn't known).
"""

import array
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np

from wsgg.data.scene_graphs import TextGraph, split_node
from wsgg.data.vocabulary import Vocabulary
from wsgg.utils import limits
from wsgg.utils.errors import UserError

# Word ids: padding, then these two, the entities and the predicates.
ENTITY_MASK, PREDICATE_MASK, FIRST_WORD = 1, 2, 3
WORD, SUBJECT, OBJECT, TARGET = range(4)
PADDING = (0, -1, -1, 0)
# XLA compiles once per shape, so graphs are padded to one of these sizes.
SIZES = (10, 18, 28, 44, 72, 128, 256, 512, 1024, limits.GLAT_NODES)
_PAIRS = 2**18  # of nodes, in a batch


class NodeWords(NamedTuple):
    """GLAT's vocabulary. A word can be both an entity and a predicate. It has no vectors."""

    entities: Vocabulary
    predicates: Vocabulary

    @classmethod
    def of(cls, entities: Sequence[str], predicates: Sequence[str]) -> NodeWords:
        """Makes the vocabulary from its entities' and its predicates' words."""
        lists = ["", *entities], ["", *predicates]
        return cls._make(map(Vocabulary, lists))

    @property
    def first_predicate(self) -> int:
        """The lowest id that is a predicate's."""
        return FIRST_WORD + len(self.entities) - 1

    @property
    def words(self) -> list[str]:
        """The words by id; "" for padding and for the masks."""
        return [""] * FIRST_WORD + self.entities.words[1:] + self.predicates.words[1:]

    def id(self, word: str, is_predicate: bool) -> int:
        """A word's id as an entity or as a predicate; 0 if it isn't known as that."""
        own = self[is_predicate].id(word)
        return own and own - 1 + (self.first_predicate if is_predicate else FIRST_WORD)

    def encode(self, graph: TextGraph, where: str) -> np.ndarray:
        """A text graph as int32 [N, 4]. An unknown word is masked. `where` is for messages."""
        if (size := len(graph.nodes) + len(graph.edges)) > limits.GLAT_NODES:
            problem = f"has {size} objects and relations; GLAT's limit is {limits.GLAT_NODES}"
            raise UserError(f"{where}: {problem}")
        entities = (self.id(split_node(node)[0], False) for node in graph.nodes)
        rows = [(word or ENTITY_MASK, -1, -1, word) for word in entities]
        edges = ((self.id(predicate, True), s, o) for s, predicate, o in graph.edges)
        rows += [(word or PREDICATE_MASK, s, o, word) for word, s, o in edges]
        return np.array(rows, np.int32).reshape(-1, 4)


class NodeBatch(NamedTuple):
    """B graphs of N nodes. Each is [B, N], and padding has word 0."""

    words: Any
    subjects: Any
    objects: Any
    targets: Any
    weights: Any  # float32: of each node's loss


class NodeGraphs:
    """Many graphs in one array, `nodes` [all nodes, 4]. Indexing gives one of them."""

    def __init__(self, graphs: Iterable[np.ndarray]) -> None:
        numbers, offsets = array.array("i"), array.array("q", [0])
        for graph in graphs:
            numbers.frombytes(graph.astype(np.int32).tobytes())
            offsets.append(len(numbers) // 4)
        self.nodes = np.asarray(numbers).reshape(-1, 4)
        self.offsets = np.asarray(offsets)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> np.ndarray:
        return self.nodes[self.offsets[index] : self.offsets[index + 1]]

    def by_size(self, order: np.ndarray) -> list[tuple[int, np.ndarray]]:
        """For each of SIZES that is needed, the graphs that are padded to it, in this order."""
        tiers = np.searchsorted(SIZES, np.diff(self.offsets)[order])
        return [(SIZES[tier], order[tiers == tier]) for tier in np.unique(tiers)]


def batch_size(size: int, most: int) -> int:
    """How many graphs of `size` nodes go in a batch: fewer if large, as attention is N x N."""
    return max(1, min(most, _PAIRS // size**2))


def masked(graph: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """A copy of a graph [N, 4], with a mask for the word of each node that is `hidden` [N]."""
    graph = graph.copy()
    graph[hidden, WORD] = np.where(graph[hidden, SUBJECT] < 0, ENTITY_MASK, PREDICATE_MASK)
    return graph


def collate(graphs: Sequence[np.ndarray], shape: tuple[int, int]) -> NodeBatch:
    """Some graphs, padded to `shape`: B, N. Every node that has a target has weight 1."""
    columns = np.full((4, *shape), np.reshape(PADDING, (4, 1, 1)), np.int32)
    for row, graph in enumerate(graphs):
        columns[:, row, : len(graph)] = graph.T
    words, subjects, objects, targets = columns
    return NodeBatch(words, subjects, objects, targets, (targets > 0).astype(np.float32))
