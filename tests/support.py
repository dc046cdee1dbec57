"""Tiny synthetic experiments, and ways to run commands on them."""

import importlib.util
import os
import pathlib
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf
from tensorboard.backend.event_processing import plugin_event_accumulator

from tests import forked
from wsgg.data import records
from wsgg.data.record_parser import BatchParser
from wsgg.data.scene_graphs import BoxedTriples, TextGraph
from wsgg.inference import served
from wsgg.models import experiment
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.training import cluster, jobs

ROOT = pathlib.Path(__file__).parent.parent
PARITY = ROOT / "tests/data/parity"
FAULTS = ROOT / "tests/data/faults"
PHOTOS = ROOT / "examples/photos"
OPTIMIZED = {"XLA_FLAGS": ""}
WIDTH = 12
ENTITIES, PREDICATES = ["man", "horse", "hat", "dog"], ["on", "near"]
WORDS = [*ENTITIES, *PREDICATES, "red", "old"]
UNTRAINED_WORDS = ["cat", "under"]
needs_spacy = pytest.mark.skipif(
    not (os.environ.get("WSGG_SPACY_MODEL") or importlib.util.find_spec("en_core_web_sm")),
    reason="needs spaCy's model: python -m spacy download en_core_web_sm",
)

# The basic model, which compiles soonest.
CONFIG = """
train_reader { caption_graph_reader {
  input_pattern: "train.tfrecord" batch_size: 5 feature_dimensions: 12 max_n_proposal: 6 } }
eval_reader { caption_graph_reader {
  input_pattern: "val.tfrecord" batch_size: 1 feature_dimensions: 12 max_n_proposal: 6 } }
test_reader { caption_graph_reader {
  input_pattern: "val.tfrecord" batch_size: 4 feature_dimensions: 12 max_n_proposal: 6 } }
model { [Cap2SG.ext] {
  preprocess_options {
    vocabulary_file: "vocab.txt" embedding_dims: 6
    glove_vocabulary_file: "glove.txt" glove_embedding_file: "glove.npy"
  }
  grounding_options { two_branches: true }
  detection_options { post_process { max_total_size: 20 } }
  relation_options { relation_max_total_size: 30 }
} }
train_config {
  learning_rate_schedule { exponential_decay {
    initial_learning_rate: 0.03 decay_steps: 100 decay_rate: 0.9 } }
  optimizer { adam {} }
  max_steps: 6 save_checkpoints_steps: 2 save_summary_steps: 1
}
eval_config { start_delay_secs: 0 throttle_secs: 0 }
"""


def model(text):
    return f"model {{ [Cap2SG.ext] {{ {text} }} }}"


FULL = model("""
  preprocess_options { bias_mode: BIAS_MODE_TRADITION embedding_trainable: true }
  linguistic_options { graph_network { message_passing {} } }
  detection_options { num_iterations: 2 predict_attributes: true }
  common_sense_options { rnn_hidden_units: 8 beam_size: 3 relation_max_total_size: 25 }
""")
DROPOUT_FIELDS = [
    "dropout_keep_prob: 0.8",
    "linguistic_options { graph_network { message_passing { attn_dropout_keep_prob: 0.8 } } }",
    "grounding_options { midn_attention_dropout_keep_prob: 0.8 }",
    *(
        f"common_sense_options {{ rnn_{part}_keep_prob: 0.8 }}"
        for part in ("input", "output", "state")
    ),
]
DROPOUT = model(" ".join(DROPOUT_FIELDS))


def random_boxes(rng, count):
    corners = rng.uniform(0, 0.5, (count, 2))
    return np.hstack([corners, corners + rng.uniform(0.2, 0.5, (count, 2))]).astype(np.float32)


def random_record(rng, image_id, with_labels=False):
    """Two or three things among up to seven proposals, with two text graphs of different sizes."""
    things = rng.choice(len(ENTITIES), rng.integers(2, 4), replace=False)
    boxes = random_boxes(rng, len(things) + rng.integers(0, 5))
    features = rng.normal(0, 0.3, (len(boxes), WIDTH))
    features[np.arange(len(things)), things] += 3
    names = [ENTITIES[thing] for thing in things]
    edges = [(n, PREDICATES[things[n] % 2], n + 1) for n in range(len(things) - 1)]
    nodes = [name + rng.choice(["", ":red", ":old,red"]) for name in names]
    words = [(names[s], predicate, names[o]) for s, predicate, o in edges]
    annotations = BoxedTriples(words, boxes[: len(edges)], boxes[1 : len(things)])
    graphs = [TextGraph(nodes, edges), TextGraph(nodes[:2], edges[:1])]
    labels = [*names, *["blur"] * (len(boxes) - len(names))] if with_labels else []
    detections = {"labels": labels, "scores": np.linspace(0.9, 0.1, len(labels))}
    return records.serialize(image_id, boxes, features, graphs, annotations, **detections)


def write_records(path, serialized, compression=""):
    with tf.io.TFRecordWriter(str(path), compression) as writer:
        for record in serialized:
            writer.write(record)
    return str(path)


def write_experiment(folder):
    """Returns the config's path."""
    folder.mkdir(parents=True, exist_ok=True)
    rng = np.random.default_rng(0)
    write_records(folder / "train.tfrecord", [random_record(rng, n) for n in range(23)])
    write_records(folder / "val.tfrecord", [random_record(rng, 100 + n) for n in range(11)])
    (folder / "vocab.txt").write_text("\n".join(WORDS))
    (folder / "glove.txt").write_text("\n".join(WORDS + UNTRAINED_WORDS))
    np.save(folder / "glove.npy", rng.normal(size=(len(WORDS + UNTRAINED_WORDS), 6)))
    (folder / "pipeline.pbtxt").write_text(CONFIG)
    return str(folder / "pipeline.pbtxt")


def load(folder, *overrides, name="model"):
    """The tiny experiment in `folder`, written on first use."""
    if not (folder / "data").exists():
        write_experiment(folder / "data")
    return experiment.load(str(folder / "data/pipeline.pbtxt"), str(folder / name), overrides)


def train(run, validate=True, all_devices=True):
    jobs.train(run, cluster.join(all_devices), validate)


def serve(run, decoding=None, which=None):
    return served.from_decoder(run.trained_model(which).decoder(decoding))


def batch(images, words, capacity):
    """From (boxes, features, text graph) of each image, padded to at least `capacity`."""
    width = images[0][1].shape[1]
    options = CaptionGraphReader(feature_dimensions=width, max_n_proposal=capacity.proposals)

    def without_labels(proposals):
        return proposals._replace(labels=tf.zeros(tf.shape(proposals.scores), tf.int32))

    serialized = [records.serialize(0, boxes, rows, [graph]) for boxes, rows, graph in images]
    parse = BatchParser(options, capacity, words, True, without_labels)
    return parse(tf.constant(serialized), tf.range(len(images), dtype=tf.int64))


def start(command, *flags, prefix=(), env=None, **options):
    return subprocess.Popen(
        [*prefix, sys.executable, "-m", f"wsgg.{command}", *flags],
        env=os.environ | {"PYTHONPATH": str(ROOT)} | (env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def finish(process, status=0):
    """Returns (standard output, standard error)."""
    try:
        out, errors = process.communicate(timeout=240)
    finally:
        process.kill()
    assert process.returncode == status, out + errors
    return out, errors


def _ended(status, command, flags, cwd=None, **options):
    """With `options` for it, the command gets a process of its own, and otherwise a fork."""
    if options:
        return finish(start(command, *flags, cwd=cwd, **options), status)
    result = forked.run(f"wsgg.{command}", flags, cwd)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout, result.stderr


def run(command, *flags, **options):
    out, errors = _ended(0, command, flags, **options)
    assert not errors, errors
    return out


def refused(command, *flags, **options):
    """Returns the one line that the command failed with."""
    _, errors = _ended(1, command, flags, **options)
    (line,) = errors.splitlines()
    assert line.startswith("error: ")
    return line


def python(code, **options):
    """Runs a user's program, with none of the tests' settings for TensorFlow."""
    env = {name: value for name, value in os.environ.items() if not name.startswith("TF_")}
    env["PYTHONPATH"] = str(ROOT)
    command = [sys.executable, "-c", code]
    return subprocess.run(command, capture_output=True, text=True, env=env, **options)


def wait_for(process, text):
    assert any(text in line for line in process.stdout), process.stderr.read()


def summaries(folder):
    """{tag: {step: value}}, as TensorBoard reads them."""
    events = plugin_event_accumulator.EventAccumulator(str(folder), tensor_size_guidance={})
    events.Reload()
    return {
        tag: {event.step: tf.make_ndarray(event.tensor_proto) for event in events.Tensors(tag)}
        for tag in events.Tags()["tensors"]
    }


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def assert_same_arrays(actual, expected, tolerance=0.0):
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], 0, tolerance, err_msg=name)
