"""Trains the improved recipe, an ablation of it or a reference, and prints its figures.

python -m tools.study_recipe DATA_CONFIG RECIPE_CONFIG OUT [--variants=full,no_geometry] [--seeds=3]

DATA_CONFIG gives the readers and the word files. "as_it_is" tests the model folders that
RECIPE_CONFIG names instead, with {seed} in its name. docs/improved.md has the results.
"""

import argparse
import collections
import json
import pathlib
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

from wsgg import config
from wsgg.data import batches, records
from wsgg.data.batches import TextGraphs
from wsgg.data.reader import RecordReader
from wsgg.data.scene_graphs import BoxedTriples, join_node, split_node
from wsgg.metrics.grounding_accuracy import node_boxes
from wsgg.metrics.recall import IOU_THRESHOLD, Recall, recall_ranks, text_triples
from wsgg.models import experiment
from wsgg.models.base.evaluator import RecallEvaluator
from wsgg.models.pairwise.model import PairwiseModel
from wsgg.training import cluster, jobs
from wsgg.utils import runtime
from wsgg.utils.boxes import pairwise_iou

_FIGURES = ("recall@50", "recall@100", "mean_recall@50")
_CONSTRAINED = ("recall@20", "recall@50")
_MODEL = "model {{ [Pairwise.ext] {{ {} }} }}".format
OVERRIDES = {
    "full": "",
    "frequent_predicates": "",
    "true_groundings": _MODEL("parse_attribute_in_training: true"),
    "no_labels": "train_reader { caption_graph_reader { detections: false } }",
    "no_geometry": _MODEL("without: PAIR_GEOMETRY"),
    "no_negatives": _MODEL("without: UNRELATED_PAIRS"),
    "no_one_to_one": _MODEL("without: ONE_TO_ONE"),
    "no_support": _MODEL("without: EDGE_SUPPORT"),
    "no_shape": _MODEL("without: BOX_SHAPES"),
    "temperature_1": _MODEL("temperature: 1"),
    "frozen_words": _MODEL("preprocess_options { embedding_trainable: false }"),
}


class TrueGroundings(PairwiseModel):
    """The recipe, told each node's true proposal: that is its attribute's word id, less 1."""

    def prior(self, text: TextGraphs, log_scores: tf.Tensor) -> tf.Tensor:
        """[M, N]: so high on the true proposal that it overrules the model."""
        true = tf.one_hot(text.attribute_words - 1, tf.shape(log_scores)[1], 1e4)
        return tf.math.unsorted_segment_sum(true, text.attribute_nodes, tf.size(text.node_words))


def with_true_groundings(run: experiment.Experiment) -> experiment.Experiment:
    """The run with `TrueGroundings`, on a copy of its records that has what that model reads."""
    reader = RecordReader(config.reader(run.pipeline, "train_reader"), "train_reader")
    path, words = run.folder.path / "grounded.tfrecord", run.words["training"].words
    with tf.io.TFRecordWriter(str(path)) as file:
        for record in reader:
            (graph,), found, nodes = record.text_graphs(), reader.proposals(record), []
            for node, true in zip(
                graph.nodes, node_boxes(graph, record.annotations()), strict=True
            ):
                iou = pairwise_iou(np.reshape(true[:1], (-1, 4)), found.boxes).max(0, initial=0)
                is_found = iou.max(initial=0) >= IOU_THRESHOLD
                name = split_node(node)[0]
                nodes.append(join_node(name, [words[iou.argmax() + 1]]) if is_found else "")
            graphs = [graph._replace(nodes=nodes)]
            file.write(
                records.serialize(
                    None,
                    found.boxes,
                    found.features,
                    graphs,
                    labels=found.labels,
                    scores=found.scores,
                )
            )
    grounded = f'train_reader {{ caption_graph_reader {{ input_pattern: "{path}" }} }}'
    return run._replace(
        pipeline=config.override(run.pipeline, [grounded]), model_class=TrueGroundings
    )


def trained(args: argparse.Namespace, variant: str, seed: int) -> experiment.Experiment:
    """Trains a variant, unless its folder already holds it."""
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
    overrides = [f"seed: {seed}", OVERRIDES[variant], args.override]
    run = experiment.load(str(folder / "given.pbtxt"), str(folder), overrides)
    training = with_true_groundings(run) if variant == "true_groundings" else run
    jobs.train(training, cluster.join(), validate=False)
    return run


def frequent_predicates(run: experiment.Experiment) -> Callable[[Any], BoxedTriples]:
    """A baseline: the model's names, and how often the training text has each triple."""
    decoder = run.trained_model("latest").decoder()
    reader, words = (
        RecordReader(config.reader(run.pipeline, "train_reader"), "train"),
        decoder.vocabulary,
    )
    counts: dict[tuple, collections.Counter] = collections.defaultdict(collections.Counter)
    for graph in (g for record in reader for g in record.text_graphs()):
        for s, predicate, o in text_triples(graph):
            for key in (s, o), ():
                counts[key][predicate] += bool(words.id(predicate))
    overall = {word: n / counts[()].total() for word, n in counts[()].most_common(3)}

    def predict(record: Any) -> BoxedTriples:
        own = reader.proposals(record)
        boxes, proposals = own.boxes, batches.stack([own], 1, len(own.boxes))
        tensors = tf.nest.map_structure(tf.constant, proposals)
        log_probs = decoder.name_log_probs(decoder.model.with_label_ids(tensors))
        scores = np.exp(log_probs[0, :, 1:]) * decoder.is_object[1:]
        best = np.argsort(-scores.ravel())[: decoder.model.options.candidates]
        found = [
            (n // scores.shape[1], words.words[1 + n % scores.shape[1]], scores.flat[n])
            for n in best
        ]
        ranked = []
        for (i, s, p_s), (j, o, p_o) in ((a, b) for a in found for b in found if a[0] != b[0]):
            seen = counts.get((s, o), collections.Counter())
            for word in seen.keys() | overall.keys():
                share = (seen[word] + overall.get(word, 0)) / (seen.total() + 1)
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
    reader = RecordReader(config.reader(run.pipeline, "test_reader"), "test_reader")
    if variant == "frequent_predicates":
        predict = frequent_predicates(run)
        images = ((r, {"final": predict(r)}) for r in reader)
    else:
        evaluator = RecallEvaluator(run.trained_model(checkpoint).decoder(), reader)
        images = ((record, stages) for record, _, stages in evaluator.predictions())
    recall, each = Recall(), []
    for record, stages in images:
        truth, triples = record.annotations(), stages["final"]
        recall.add(truth, triples, constrained=stages.get("constrained final"))
        each += [float((recall_ranks(truth, triples) < 50).mean())] if truth.words else []
    metrics = recall.all_protocols()
    names = [f"per_image_{n}" for n in _FIGURES] + [
        f"constrained_per_image_{n}" for n in _CONSTRAINED
    ]
    return [100 * metrics[f"scene_graph_{name}"] for name in names], each


def main() -> None:
    """Runs the tool with its arguments."""
    parser = argparse.ArgumentParser(description=__doc__)
    for name in "data", "recipe":
        parser.add_argument(name)
    parser.add_argument("out", type=pathlib.Path)
    parser.add_argument("--variants", default="full", help=", ".join(OVERRIDES))
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--override", default="")
    parser.add_argument("--checkpoint", default="latest")
    args = parser.parse_args()
    runtime.configure()
    for variant in args.variants.split(","):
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
