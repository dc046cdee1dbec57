"""Measures GLAT on a reader's graphs."""

import numpy as np
import tensorflow as tf

from wsgg import config
from wsgg.models.experiment import Experiment
from wsgg.models.glat import graphs as glat_data
from wsgg.models.glat import masked, node_graphs
from wsgg.models.glat.batched import Refiner
from wsgg.models.glat.model import Glat
from wsgg.models.glat.node_graphs import TARGET, WORD, NodeGraphs
from wsgg.training.evaluation import Evaluation

_COPIES, _ENOUGH_NODES = 8, 50_000


class GlatEvaluator:
    """On masked nodes or, for a fine-tuned model, on the perceived nodes that have a target."""

    def __init__(self, experiment: Experiment, model: Glat, name: str) -> None:
        self.model, self._experiment = model, experiment
        self._is_fine_tuned = config.glat_options(experiment.pipeline).HasField("fine_tune")
        graphs = glat_data.load(experiment, name)
        self._counted = graphs.nodes[:, TARGET] > 0
        if not self._is_fine_tuned:
            if (
                name == "eval_reader"
            ):  # A few graphs are masked several ways, for a steadier choice.
                copies = min(_COPIES, 1 + _ENOUGH_NODES // max(len(graphs.nodes), 1))
                graphs = NodeGraphs(graphs[n] for _ in range(copies) for n in range(len(graphs)))
            self._counted = masked.hidden_nodes(graphs)
            graphs.nodes[:] = node_graphs.masked(graphs.nodes, self._counted)
        self._graphs: NodeGraphs = graphs
        self._guess = Refiner(model, lambda logits: tf.argmax(logits, -1))
        self.identity = [config.to_text(getattr(experiment.pipeline, name)), len(graphs)]

    def evaluate(self, with_baseline: bool = False) -> Evaluation:
        if not self._counted.any():
            return Evaluation({}, None, "without accuracy, as there are too few graphs")
        by_index = dict(self._guess(self._graphs))
        guesses = {"": [by_index[index] for index in range(len(self._graphs))]}
        if self._is_fine_tuned:
            guesses["perception_"] = [self._graphs.nodes[:, WORD]]
        elif with_baseline:
            training = glat_data.load(self._experiment, "train_reader")
            counts = masked.Frequencies(training, self._experiment.node_words)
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
        weights = glat_data.word_weights(self._graphs, self._experiment)[nodes[:, TARGET]]
        right = np.concatenate(guesses[""])[self._counted] == nodes[:, TARGET]
        return Evaluation(metrics, float(weights @ right / max(weights.sum(), 1)), text)

    def losses(self) -> dict[str, float]:
        return {}
