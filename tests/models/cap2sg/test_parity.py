"""Against numbers recorded from the original: see data/parity/README.md."""

import json
import types

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from wsgg import config
from wsgg.data.reader import RecordReader
from wsgg.layers.dropout import Dropout
from wsgg.models import experiment
from wsgg.models.base.model import compiled
from wsgg.training import original
from wsgg.training.step import Step

CASES = sorted(p.parent for p in support.PARITY.glob("*/expected.json"))
assert len(CASES) == 6


def assert_close(actual, expected, name=""):
    tolerance = 1e-4 * np.abs(expected).max(initial=0) + 1e-5
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance, err_msg=name)


def assert_same_ranking(actual, expected):
    """Rows end in their score. Nearly equal scores may swap places, also across the cut."""
    assert_close([row[-1] for row in actual], [row[-1] for row in expected])
    scores = {tuple(row[:-1]): row[-1] for row in actual}
    assert len(scores) == len(actual)
    for *key, score in expected:
        assert scores.get(tuple(key), expected[-1][-1]) == pytest.approx(score, abs=2e-5), key


@pytest.fixture(scope="module", params=CASES, ids=lambda path: path.name)
def case(request, tmp_path_factory):
    folder = request.param
    run = experiment.load(str(folder / "pipeline.pbtxt"), str(tmp_path_factory.mktemp("model")))
    model = run.new_model()
    options = run.pipeline.train_config
    checkpoint = original.read_checkpoint(str(folder / "model.ckpt-0"), model, options.optimizer)
    reader = RecordReader(config.reader(run.pipeline, "train_reader"), "train_reader")
    text = model.text_batches(reader, len(reader), training=True)
    return types.SimpleNamespace(
        model=model,
        reset=lambda: checkpoint.restore(model.named_weights(), folder),
        step=Step(model, options, 0, tf.distribute.get_strategy()),
        batch=next(text.in_order()),
        graphs=[record.text_graphs()[0] for record in reader],
        tensors=dict(np.load(folder / "tensors.npz")),
        expected=json.loads((folder / "expected.json").read_text()),
    )


@pytest.fixture(autouse=True)
def recorded_weights(case):
    case.reset()


def test_intermediate_tensors(case):
    ours = compiled(lambda batch: case.model(batch, dropout=Dropout()).tensors)(case.batch)
    ours["embeddings"] = case.model.words.vectors
    ours["entity_ids"], ours["relation_ids"] = (
        case.batch.text.node_words,
        case.batch.text.edge_words,
    )
    for name, expected in case.tensors.items():
        if name.startswith("gradient/"):
            continue
        actual = np.array(ours[name])
        if name not in ("embeddings", "detection_logits", "relsub_logits", "relobj_logits"):
            per_edge = name.startswith(("lstm", "relation"))
            counts = [len(graph.edges if per_edge else graph.nodes) for graph in case.graphs]
            expected = np.concatenate([rows[:n] for rows, n in zip(expected, counts, strict=True)])
            actual = actual[: len(expected)]
        assert_close(actual, expected, name)


def test_losses_and_gradients(case):
    losses, gradients = compiled(case.step.gradients)(case.batch, tf.constant(0, tf.int64))
    assert losses.pop("common_sense/triple/entropy_loss", 0) == 0
    assert losses.keys() == case.expected["losses"].keys()
    for name, expected in case.expected["losses"].items():
        assert_close(losses[name], expected, name)

    unchecked = {name for name in case.tensors if name.startswith("gradient/")}
    for name, gradient in gradients.items():
        keys = [f"gradient/{part}" for part in original.original_names(name)]
        for key, part in zip(keys, np.split(gradient.numpy(), len(keys), -1), strict=True):
            assert_close(part, case.tensors[key], key)
            unchecked.remove(key)
    assert not unchecked


def test_total_loss_after_three_steps(case):
    totals = [case.step([case.batch], step, step, False).losses["total"] for step in range(4)]
    assert_close(totals[1:], case.expected["total_after_adam_steps"])


def test_detections_and_triples(case):
    decoder = case.model.decoder_class(case.model, case.model.vocabulary)
    decoded = compiled(lambda proposals: decoder(proposals))(case.batch.proposals)
    detections, initial, refined = tf.nest.map_structure(lambda value: value.numpy(), decoded[:3])
    words = np.array(decoder.vocabulary.words)

    def rows(triples):
        subjects = triples.subject_proposals, words[triples.subjects]
        objects = triples.object_proposals, words[triples.objects]
        return *subjects, words[triples.predicates], *objects, triples.log_prob

    for name, columns in [
        ("detections", (detections.proposals, words[detections.words], detections.scores)),
        ("initial_triples", rows(initial)),
        ("refined_triples", rows(refined)),
    ]:
        for image, expected in enumerate(case.expected[name]):
            found = zip(*(column[image].tolist() for column in columns), strict=True)
            assert_same_ranking([row for row in found if row[-1] > -np.inf], expected)
