"""GLAT on any system's scene graphs: it fills masked words, and corrects scored ones by fusion."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import tensorflow as tf

from wsgg.data.graph_lines import Graph
from wsgg.data.scene_graphs import normalize, plain, short
from wsgg.models.glat import fusion, guesses
from wsgg.models.glat.batched import BatchedGlat
from wsgg.models.glat.graph_reader import MASK
from wsgg.models.glat.guesses import Node
from wsgg.models.glat.model import GlatModel
from wsgg.models.glat.node_graphs import NodeGraphs
from wsgg.utils.errors import UserError

_CHUNK_NUMBERS = 2**23  # logits held at once
_TINY = 1e-30


class Refinement:
    """Refines a stream of graphs, and counts the words `filled`, `changed` and `unknown`."""

    def __init__(self, model: GlatModel) -> None:
        self._words, self._logits = model.vocabulary, BatchedGlat(model)
        self._names = model.vocabulary.words
        first = self._words.first_predicate
        ids = np.arange(len(self._names))
        self._own = [np.array([bool(word) for word in self._names]) & (ids < first), ids >= first]
        self.filled = self.changed = self.unknown = 0
        spec = tf.TensorSpec([None, None])
        signature = [spec, spec, tf.TensorSpec([None, None], tf.bool)]
        self._fuse = tf.function(fusion.fuse, input_signature=signature, autograph=False)

    def __call__(self, graphs: Iterable[Graph]) -> Iterator[dict[str, Any]]:
        """Each line's fields, in order, with only words, scores and a list's ranking changed."""
        chunk: list[Graph] = []
        size = 0
        for graph in graphs:
            chunk.append(graph)
            size += (1 + len(graph.objects) + len(graph.relations)) * len(self._names)
            if size > _CHUNK_NUMBERS:
                yield from self._refine(chunk)
                chunk, size = [], 0
        yield from self._refine(chunk)

    def _refine(self, lines: list[Graph]) -> Iterator[dict[str, Any]]:
        lists = {
            at: guesses.Guesses(line) for at, line in enumerate(lines) if guesses.is_list(line)
        }
        self._refine_nodes(
            [lists[at].graph if at in lists else line for at, line in enumerate(lines)]
        )
        for each in lists.values():
            each.rescore()
        return (line.fields for line in lines)

    def _refine_nodes(self, graphs: list[Graph]) -> None:
        encoded = NodeGraphs(self._words.encode(g.text_graph(), g.where) for g in graphs)
        scored = []
        for index, logits in self._logits(encoded):
            graph = graphs[index]
            nodes = itertools.chain(
                ((each, "name") for each in graph.objects),
                ((each, "predicate") for each in graph.relations),
            )
            for (node, key), row in zip(nodes, logits, strict=True):
                word = normalize(plain(node[key]))
                if word == MASK:
                    self._fill(node, key, row)
                elif not self._words.id(word, key == "predicate"):
                    self.unknown += 1
                elif node.get("scores") or node.get("score") is not None:
                    scored.append((node, key, self._perception(node, key, graph.where), row))
        if scored:
            nodes_, keys, perception, commonsense = zip(*scored, strict=True)
            known = np.stack([np.append(self._own[key == "predicate"], False) for key in keys])
            commonsense_ = np.pad(np.stack(commonsense), [(0, 0), (0, 1)])
            fused = np.exp(self._fuse(np.stack(perception), commonsense_, known).numpy())
            for node, key, probabilities in zip(nodes_, keys, fused, strict=True):
                self._correct(node, key, probabilities)

    def _fill(self, node: Node, key: str, logits: np.ndarray) -> None:
        node[key] = self._names[logits.argmax()]
        node["score"] = short(1 / np.exp(logits - logits.max()).sum())
        node.pop("scores", None)
        self.filled += 1

    def _perception(self, node: Node, key: str, where: str) -> np.ndarray:
        """Log probabilities by GLAT's ids, and last that of the likeliest word that it lacks."""
        scores = node.get("scores") or {node[key]: node["score"]}
        if not 0 <= max(scores.values()) <= 1:
            raise UserError(f"{where}: the score of {node[key]!r} isn't a probability")
        row = np.zeros(len(self._names) + 1, np.float32)
        unlisted = np.append(self._own[key == "predicate"], False)
        for word, score in scores.items():
            place = self._id(word, key) or -1
            row[place], unlisted[place] = max(row[place], score), False
        row[unlisted] = max(1 - sum(scores.values()), 0) / max(unlisted.sum(), 1)
        return np.log(np.maximum(row, _TINY))

    def _correct(self, node: Node, key: str, probabilities: np.ndarray) -> None:
        best = int(probabilities.argmax())
        if best == len(self._names):
            return  # Its likeliest word is one that GLAT doesn't know.
        if best != self._id(node[key], key):
            node[key] = self._names[best]
            self.changed += 1
        node["score"] = short(probabilities[best])
        if scores := node.get("scores"):
            ids = {word: self._id(word, key) for word in scores}
            ids |= {} if best in ids.values() else {node[key]: best}
            scores.update({word: short(probabilities[n]) for word, n in ids.items() if n})

    def _id(self, word: str, key: str) -> int:
        return self._words.id(plain(word), key == "predicate")
