"""Trains the improved recipe, an ablation of it or a reference, and prints its figures.

python -m tools.study_recipe DATA_CONFIG RECIPE_CONFIG OUT [--variants=full,no_geometry] [--seeds=3]

DATA_CONFIG gives the readers and the word files. "as_it_is" tests the model folders that
RECIPE_CONFIG names instead, with {seed} in its name. docs/improved.md has the results.
"""

import argparse
import collections
import contextlib
import json
import pathlib
from collections.abc import Callable
from typing import Any
from unittest import mock

from wsgg.utils import runtime

runtime.configure()

import numpy as np  # noqa: E402
import tensorflow as tf  # noqa: E402

from wsgg import config  # noqa: E402
from wsgg.data import batches  # noqa: E402
from wsgg.data.batches import TextGraphs  # noqa: E402
from wsgg.data.reader import Reader, TextBatches  # noqa: E402
from wsgg.data.scene_graphs import BoxedTriples  # noqa: E402
from wsgg.metrics.grounding_accuracy import node_boxes  # noqa: E402
from wsgg.metrics.recall import Recall, recall_ranks, text_triples  # noqa: E402
from wsgg.models import (
    experiment,
    loading,
)
from wsgg.models.base.evaluator import Evaluator  # noqa: E402
from wsgg.models.pairwise import (
    geometry,
    matching,
    model,
)
from wsgg.training import jobs  # noqa: E402
from wsgg.utils.boxes import pairwise_iou  # noqa: E402

_FIGURES = ("recall@50", "recall@100", "mean_recall@50")
_CONSTRAINED = ("recall@20", "recall@50")


def zeroed(owner: object, name: str) -> Any:
    own = getattr(owner, name)
    return mock.patch.object(owner, name, lambda *given: 0 * own(*given))


def no_negatives() -> Any:
    own = matching.unrelated_pairs
    return mock.patch.object(
        matching, "unrelated_pairs", lambda *given: (*own(*given)[:2], 0 * own(*given)[2])
    )


def true_groundings() -> contextlib.ExitStack:
    """Each node's true proposal rides in the batch as an attribute, and overrules the model."""
    read = TextBatches._example

    def example(self: TextBatches, index: int, rng: np.random.Generator) -> batches.Example:
        found, record = read(self, index, rng), self.reader.record(index)
        (graph,), attributes = record.text_graphs(), []
        for node, true in enumerate(node_boxes(graph, record.annotations())):
            overlaps = pairwise_iou(np.reshape(true[:1], (-1, 4)), found.boxes).max(0, initial=0)
            if overlaps.max(initial=0) >= 0.5:
                attributes.append((node, int(overlaps.argmax()), True))
            else:
                found.nodes[node] = 0
        return found._replace(attributes=attributes)

    def prior(_: object, text: TextGraphs, log_scores: tf.Tensor) -> tf.Tensor:
        true = tf.one_hot(text.attribute_words, tf.shape(log_scores)[1], 1e4)
        return tf.math.unsorted_segment_sum(true, text.attribute_nodes, tf.size(text.node_words))

    stack = contextlib.ExitStack()
    stack.enter_context(mock.patch.object(TextBatches, "_example", example))
    stack.enter_context(mock.patch.object(model.Pairwise, "prior", prior))
    return stack


PATCHES: dict[str, Callable[[], Any]] = {
    "no_geometry": lambda: zeroed(geometry, "pair"),
    "no_negatives": no_negatives,
    "no_one_to_one": lambda: mock.patch.object(matching, "ROUNDS", 0),
    "no_support": lambda: zeroed(matching, "support"),
    "no_shape": lambda: mock.patch.object(
        geometry, "own_shape", lambda boxes: tf.zeros_like(boxes[..., :1]) * tf.zeros(9)
    ),
    "true_groundings": true_groundings,
}
OVERRIDES = {
    "no_labels": "train_reader { caption_graph_reader { detections: false } }",
    "temperature_1": "model { [Cap2SG.ext] { pair_options { temperature: 1 } } }",
    "frozen_words": "model { [Cap2SG.ext] { preprocess_options { embedding_trainable: false } } }",
}


def trained(args: argparse.Namespace, variant: str, seed: int) -> experiment.Experiment:
    if variant == "as_it_is":
        return experiment.load(None, args.recipe.format(seed=seed))
    data, pipeline = config.load(args.data), config.load(args.recipe)
    for name in config.READERS:
        getattr(pipeline, name).CopyFrom(getattr(data, name))
    given, own = (config.model_options(each).preprocess_options for each in (data, pipeline))
    for name in given.DESCRIPTOR.fields_by_name:
        if name.endswith("_file") or name == "embedding_dims":
            setattr(own, name, getattr(given, name))
    folder = args.out / f"{'full' if variant == 'frequent_predicates' else variant}-{seed}"
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "given.pbtxt").write_text(config.to_text(pipeline))
    overrides = [f"seed: {seed}", OVERRIDES.get(variant, ""), args.override]
    run = experiment.load(str(folder / "given.pbtxt"), str(folder), overrides)
    jobs.train(run, validate=False)
    return run


def frequent_predicates(run: experiment.Experiment) -> Callable[[Any], BoxedTriples]:
    """A baseline: the model's names, and how often the training text has each triple."""
    decoder = loading.trained_decoder(run, "latest")
    reader, words = Reader(config.reader(run.pipeline, "train_reader"), "train"), decoder.vocabulary
    counts: dict[tuple, collections.Counter] = collections.defaultdict(collections.Counter)
    for graph in (g for n in range(len(reader)) for g in reader.record(n).text_graphs()):
        for s, predicate, o in text_triples(graph):
            for key in (s, o), ():
                counts[key][predicate] += bool(words.id(predicate))
    overall = {word: n / counts[()].total() for word, n in counts[()].most_common(3)}

    def predict(record: Any) -> BoxedTriples:
        boxes, features = reader.proposals(record)
        proposals = batches.Proposals(boxes[None], features[None], [len(boxes)])
        log_probs = decoder.model.name_proposals(decoder._weights, proposals, model.Dropout())[0]
        scores = np.exp(log_probs[0, :, 1:]) * decoder.is_object[1:]
        best = np.argsort(-scores.ravel())[: decoder.model.options.pair_options.candidates]
        found = [
            (n // scores.shape[1], words.words[1 + n % scores.shape[1]], scores.flat[n])
            for n in best
        ]
        ranked = []
        for (i, s, p_s), (j, o, p_o) in ((a, b) for a in found for b in found if a[0] != b[0]):
            own = counts.get((s, o), collections.Counter())
            for word in own.keys() | overall.keys():
                share = (own[word] + overall.get(word, 0)) / (own.total() + 1)
                ranked.append((-p_s * p_o * share, (s, word, o), i, j))
        if not ranked:
            return BoxedTriples([], boxes[:0], boxes[:0])
        _, triples, first, second = zip(*sorted(ranked), strict=True)
        pairs = np.array([first, second]).T
        return BoxedTriples(triples, boxes[list(first)], boxes[list(second)], pairs=pairs)

    return predict


def measured(
    run: experiment.Experiment, variant: str, checkpoint: str
) -> tuple[list[float], list[float]]:
    """The figures, and each annotated photo's R@50."""
    reader = Reader(config.reader(run.pipeline, "test_reader"), "test_reader")
    if variant == "frequent_predicates":
        predict = frequent_predicates(run)
        images = ((r, {"final": predict(r)}) for r in map(reader.record, range(len(reader))))
    else:
        evaluator = Evaluator(loading.trained_decoder(run, checkpoint), reader)
        images = ((record, stages) for record, _, stages in evaluator.predictions())
    recall, each = Recall(), []
    for record, stages in images:
        truth, triples = record.annotations(), stages["final"]
        recall.add(truth, triples, constrained=stages.get("constrained final"))
        each += [(recall_ranks(truth, triples) < 50).mean()] if truth.words else []
    metrics = recall.all_protocols()
    names = [f"per_image_{n}" for n in _FIGURES] + [
        f"constrained_per_image_{n}" for n in _CONSTRAINED
    ]
    return [100 * metrics[f"scene_graph_{name}"] for name in names], each


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "data", "recipe":
        parser.add_argument(name)
    parser.add_argument("out", type=pathlib.Path)
    parser.add_argument("--variants", default="full", help=", ".join([*PATCHES, *OVERRIDES]))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--override", default="")
    parser.add_argument("--checkpoint", default="latest")
    args = parser.parse_args()
    for variant in args.variants.split(","):
        with PATCHES.get(variant, contextlib.nullcontext)():
            runs = (trained(args, variant, seed) for seed in range(args.seeds))
            figures, photos = zip(
                *(measured(run, variant, args.checkpoint) for run in runs), strict=True
            )
        means = 100 * np.mean(photos, axis=0)
        resampled = np.random.default_rng(0).choice(means, (10_000, len(means))).mean(axis=1)
        result = {
            "R@50, R@100, mR@50, constrained R@20, R@50": np.mean(figures, axis=0),
            "R@50 by seed": np.array(figures)[:, 0],
            "95% over photos": np.percentile(resampled, [2.5, 97.5]),
        }
        print(variant, json.dumps({k: v.round(1).tolist() for k, v in result.items()}), flush=True)


if __name__ == "__main__":
    main()
