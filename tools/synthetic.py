"""Writes a synthetic experiment of any shape, for timing only, with the VG-GT-Graph settings.

python -m tools.synthetic OUT [--proposals=300] [--words=10000] [--edges=200]
"""

import argparse
import pathlib

import numpy as np
import tensorflow as tf

from wsgg import config
from wsgg.data import records
from wsgg.data.scene_graphs import BoxedTriples

_CONFIG = pathlib.Path(__file__).resolve().parent.parent / "configs/vg_gt_graph.pbtxt"
_WIDTH = 1536


def main() -> None:
    """Runs the tool with its arguments."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=pathlib.Path)
    parser.add_argument("--images", type=int, default=1000)
    parser.add_argument("--proposals", type=int, default=20)
    parser.add_argument("--words", type=int, default=200)
    parser.add_argument("--edges", type=int, default=8, help="on average; nodes are 1.4 x that")
    args = parser.parse_args()
    out, rng = args.out.resolve(), np.random.default_rng(0)
    out.mkdir(parents=True)

    words = [f"word{number}" for number in range(args.words)]
    (out / "words.txt").write_text("\n".join(words) + "\n")
    np.save(out / "vectors.npy", rng.normal(0, 0.35, (args.words, 300)).astype(np.float32))
    looks = rng.standard_normal((args.words, _WIDTH), np.float32)
    frequencies = 1 / np.arange(1, args.words + 1)
    frequencies /= frequencies.sum()
    with tf.io.TFRecordWriter(str(out / "images.tfrecord")) as writer:
        for image in range(args.images):
            count = rng.poisson(args.edges)
            nodes = rng.choice(args.words, round(1.4 * count) + 1, p=frequencies)
            predicates = rng.choice(args.words, count, p=frequencies)
            subjects, objects = rng.integers(len(nodes), size=(2, count))
            corners = rng.uniform(0, 0.6, (args.proposals, 2))
            boxes = np.hstack([corners, corners + rng.uniform(0.1, 0.4, corners.shape)])
            features = rng.standard_normal((args.proposals, _WIDTH), np.float32)
            features[: len(nodes)] += looks[nodes[: args.proposals]]

            names = [words[node] for node in nodes]
            edges = [
                (s, words[p], o) for s, p, o in zip(subjects, predicates, objects, strict=True)
            ]
            annotations = BoxedTriples(
                [(names[s], predicate, names[o]) for s, predicate, o in edges],
                boxes[subjects % args.proposals],
                boxes[objects % args.proposals],
            )
            graphs = [records.TextGraph(names, edges)]
            writer.write(records.serialize(image, boxes, features.clip(0) / 2, graphs, annotations))

    pipeline = config.load(_CONFIG)
    for name in config.READERS:
        config.reader(pipeline, name).input_pattern[:] = [str(out / "images.tfrecord")]
        config.reader(pipeline, name).max_n_proposal = args.proposals
    options = config.model_options(pipeline).preprocess_options
    options.vocabulary_file = options.glove_vocabulary_file = str(out / "words.txt")
    options.glove_embedding_file = str(out / "vectors.npy")
    options.ClearField("closed_vocabulary_file")
    pipeline.train_config.learning_rate_schedule.exponential_decay.initial_learning_rate = 1e-4
    (out / "pipeline.pbtxt").write_text(config.to_text(pipeline))


if __name__ == "__main__":
    main()
