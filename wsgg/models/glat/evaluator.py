"""Measures GLAT on a reader's graphs."""

from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from wsgg import config
from wsgg.models.base.model import Evaluation
from wsgg.models.glat import masked, node_graphs, targets
from wsgg.models.glat.batched import BatchedGlat
from wsgg.models.glat.node_graphs import TARGET, WORD, NodeGraphs

if TYPE_CHECKING:
    from wsgg.models.glat.model import GlatModel

_COPIES, _ENOUGH_NODES = 8, 50_000


class GlatEvaluator:
    """Accuracy on masked nodes or, after fine-tuning, on the perceived nodes that have a target."""

    def __init__(self, model: GlatModel, name: str) -> None:
        self.model = model
        self._is_fine_tuned = model.options.HasField("fine_tune")
        graphs = targets.load(model, name)
        self._counted = graphs.nodes[:, TARGET] > 0
        if not self._is_fine_tuned:
            if name == "eval_reader":
                # A few graphs are masked several ways, for a steadier choice.
                copies = min(_COPIES, 1 + _ENOUGH_NODES // max(len(graphs.nodes), 1))
                graphs = NodeGraphs(graphs[n] for _ in range(copies) for n in range(len(graphs)))
            self._counted = masked.hidden_nodes(graphs)
            graphs.nodes[:] = node_graphs.masked(graphs.nodes, self._counted)
        self._graphs: NodeGraphs = graphs
        self._guess = BatchedGlat(model, lambda logits: tf.argmax(logits, -1))
        self.identity = [config.to_text(getattr(model.pipeline, name)), len(graphs)]

    def evaluate(self, with_baseline: bool = False) -> Evaluation:
        """`with_baseline` adds the accuracy of guessing from the training triples' frequencies."""
        if not self._counted.any():
            return Evaluation({}, None, "without accuracy, as there are too few graphs")
        by_index = dict(self._guess(self._graphs))
        guesses = {"": [by_index[index] for index in range(len(self._graphs))]}
        if self._is_fine_tuned:
            guesses["perception_"] = [self._graphs.nodes[:, WORD]]
        elif with_baseline:
            training = targets.load(self.model, "train_reader")
            counts = masked.Frequencies(training, self.model.vocabulary)
            guesses["frequency_"] = [
                counts.guess(self._graphs[n]) for n in range(len(self._graphs))
            ]

        nodes = self._graphs.nodes[self._counted]
        metrics: dict[str, float] = {}
        parts = []
        for prefix, found in guesses.items():
            result = masked.accuracy(nodes, np.concatenate(found)[self._counted], prefix)
            metrics |= result
            figures = " / ".join(f"{value:.1%}" for value in result.values())
            parts.append(f"({prefix[:-1]} {figures})" if prefix else figures)
        which = "perceived" if self._is_fine_tuned else "masked"
        text = f"accuracy on entities / predicates / both {' '.join(parts)}"
        text += f", {len(nodes)} {which} nodes"
        # The best checkpoint is the one that is best at what it is trained for.
        weights = targets.word_weights(self._graphs, self.model)[nodes[:, TARGET]]
        right = np.concatenate(guesses[""])[self._counted] == nodes[:, TARGET]
        return Evaluation(metrics, float(weights @ right / max(weights.sum(), 1)), text)

    def losses(self) -> dict[str, float]:
        """No losses: GLAT is validated by its accuracy alone."""
        return {}
