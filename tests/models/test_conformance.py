"""Every registered model, the example of a user's own included, passes the same checks."""

import copy

import keras
import numpy as np
import pytest
import tensorflow as tf

import examples.my_model  # noqa: F401
import wsgg
from tests import support
from wsgg import config
from wsgg.data import records
from wsgg.data.scene_graphs import TextGraph
from wsgg.inference import prediction, served
from wsgg.layers.dropout import Dropout
from wsgg.models import registry
from wsgg.models.base.model import TestOptions as Options
from wsgg.models.base.model import compiled
from wsgg.serving import saved_model
from wsgg.training.step import Step

# For each model, a small config without dropout, and what turns its dropout on.
SETTINGS = {
    "Cap2SG": (support.FULL, support.model(" ".join(support.DROPOUT_FIELDS[:3]))),
    "Pairwise": (
        "model { [Pairwise.ext] { hidden_units: 9 pair_units: 8 pair_keep_prob: 1 } }",
        "model { [Pairwise.ext] { dropout_keep_prob: 0.5 pair_keep_prob: 0.8 } }",
    ),
    "OpenVocabulary": (
        """model { [OpenVocabulary.ext] {
          hidden_units: 5 pair_units: 8 starter_units: 4 dropout_keep_prob: 1 pair_keep_prob: 1
          preprocess_options { embedding_dims: 10 glove_embedding_file: "queries.npy" }
        } }""",
        "model { [OpenVocabulary.ext] { dropout_keep_prob: 0.5 pair_keep_prob: 0.8 } }",
    ),
    "Glat": (
        "model { [Glat.ext] { embedding_dims: 8 n_layer: 1 head_dims: 2 dropout_keep_prob: 1 } }",
        "model { [Glat.ext] { dropout_keep_prob: 0.8 } }",
    ),
    "Linear": ("model { [Linear.ext] {} }", "model { [Linear.ext] { keep_prob: 0.5 } }"),
}
# Batches of 5 divide unevenly. Adagrad doesn't blow up rounding noise as Adam does, and unlike
# Adam it shows a gradient of the wrong scale. Some of the gradients are over the clipping norm.
TRAINING = "train_config { optimizer { adagrad {} } max_gradient_norm: 0.5 }"
MODELS = registry.MODELS.entries()


@pytest.fixture(scope="module", params=MODELS)
def load(request, tmp_path_factory):
    """Loads this model's experiment in a model folder of the given name."""
    home = tmp_path_factory.mktemp(request.param)
    support.write_experiment(home / "data")
    rng = np.random.default_rng(0)
    given = [support.random_record(rng, n, with_labels=True) for n in range(34)]
    support.write_records(home / "data/train.tfrecord", given[:23])
    support.write_records(home / "data/val.tfrecord", given[23:])
    plain, noisy = SETTINGS[request.param]
    np.save(home / "queries.npy", np.eye(10))  # A box's feature is then its fit to each word.
    plain = plain.replace("queries.npy", f"{home}/queries.npy")

    def load(name, *overrides, dropout=False):
        own = [plain, noisy] if dropout else [plain]
        return support.load(home, *own, TRAINING, *overrides, name=name)

    return load


@pytest.fixture(scope="module")
def run(load):
    """Trained on one device, and validated."""
    run = load("one")
    settled = copy.deepcopy(run.pipeline)
    support.train(run, all_devices=False)
    assert run.pipeline == settled == config.load(run.folder.config_path)
    return run


@pytest.fixture(scope="module")
def model(run):
    return run.trained_model("latest")


@pytest.fixture(scope="module")
def batch(model):
    return next(model.feed(1).batches(range(1), range(1)))[0]


def losses(model, batch):
    return {n: tf.stack(loss) for n, loss in model(batch, dropout=Dropout()).losses.items()}


def assert_close(actual, expected):
    for ours, theirs in zip(*map(tf.nest.flatten, (actual, expected)), strict=True):
        np.testing.assert_allclose(ours, theirs, rtol=1e-4, atol=1e-5)


def test_it_is_validated_and_tested(run, model):
    validated = support.summaries(run.folder.path / "eval")["metrics/accuracy"]
    assert run.folder.best().step in validated
    assert model.validation().evaluate().metrics["metrics/accuracy"] == pytest.approx(validated[6])
    assert 0 <= model.test(Options()).score <= 1


def test_weights_have_their_whole_paths_and_are_all_that_is_learnt(run, model, batch):
    names = model.named_weights()
    assert (
        names.keys() == run.folder.latest().weights.keys() == run.new_model().named_weights().keys()
    )
    assert all(name.startswith(f"{model.name}/") and name.count("/") > 1 for name in names)
    with tf.GradientTape() as tape:
        model(batch, dropout=Dropout())
    frozen = {id(weight.value) for weight in model.non_trainable_weights}
    assert set(map(id, tape.watched_variables())) - frozen == {
        id(weight.value) for weight in model.trainable_weights
    }


def test_eager_equals_xla(model, batch):
    assert_close(compiled(losses)(model, batch), losses(model, batch))


def test_padding_changes_nothing_and_an_empty_batch_teaches_nothing(run, model, batch):
    # Among six devices, each of five images is padded alone, and the last device gets none.
    *shares, empty = next(model.feed(6).batches(range(1), range(6)))
    parts = [losses(model, share) for share in shares]
    assert_close(tf.nest.map_structure(lambda *each: sum(each), *parts), losses(model, batch))

    step = Step(model, run.pipeline.train_config, 0, tf.distribute.get_strategy())
    found, gradients = step.gradients(empty, 0)
    assert found["total"] == found["regularization"]
    assert max(np.abs(gradient).max() for gradient in gradients.values()) < 1e-4


def test_two_devices_equal_one(load, run, caplog):
    caplog.set_level("INFO")
    two = load("two")
    support.train(two, validate=False)
    assert "on 2 CPU" in caplog.text
    support.assert_same_arrays(two.folder.latest().weights, run.folder.latest().weights, 2e-5)
    ours, theirs = (support.summaries(each.folder.path / "train") for each in (two, run))
    support.assert_same_arrays(ours["losses/total"], theirs["losses/total"], 2e-5)


def test_a_run_from_a_checkpoint_ends_as_an_unbroken_one(load, run):
    whole = load("noisy", dropout=True)
    support.train(whole, validate=False, all_devices=False)
    unbroken = whole.folder.latest()
    for step in 4, 6:  # It goes on within the first epoch, and into the second.
        (whole.folder.path / f"checkpoints/step-{step:07d}.npz").unlink()
    support.train(load("noisy", dropout=True), validate=False, all_devices=False)
    support.assert_same_arrays(whole.folder.latest().weights, unbroken.weights)
    support.assert_same_arrays(whole.folder.latest().optimizer, unbroken.optimizer)
    with pytest.raises(AssertionError):  # The dropout was on.
        support.assert_same_arrays(unbroken.weights, run.folder.latest().weights)


def test_keras_file(model, batch, tmp_path):
    model.save(tmp_path / "model.keras")
    for loaded in (
        open_(tmp_path / "model.keras") for open_ in (keras.saving.load_model, wsgg.load_keras)
    ):
        assert type(loaded) is type(model) and loaded.pipeline == model.pipeline
        support.assert_same_arrays(loaded.named_weights(), model.named_weights())
    support.assert_same_arrays(losses(loaded, batch), losses(model, batch))


def test_saved_model(model, batch, tmp_path):
    if model.kind != registry.GENERATOR:  # It is exported inside a generator's, so here alone.
        module = tf.Module()
        module.weights = [weight.value for weight in model.weights]
        module.losses = tf.function(lambda given: losses(model, given), [model.batch_spec()])
        tf.saved_model.save(module, tmp_path)
        loaded = tf.saved_model.load(tmp_path)
        assert_close(loaded.losses(batch), losses(model, batch))
        return
    saved_model.export(model.decoder(), tmp_path)
    exported = served.from_export(tmp_path)
    box, features = support.random_boxes(np.random.default_rng(0), 1), np.ones((1, support.WIDTH))
    given = [
        support.random_record(np.random.default_rng(3), 0, with_labels=True),
        records.serialize(1, box, features, [TextGraph()], labels=["man"], scores=[1]),
        records.serialize(2, box[:0], features[:0]),
    ]
    reader = prediction.open_records(exported, [support.write_records(tmp_path / "r", given)])
    full, *empty = (triples for _, triples in prediction.predict(exported, reader))
    assert full.words and not any(triples.words for triples in empty)

    # Eagerly, in a batch with the others, and so with other padding.
    decoder = model.decoder()
    _, expected = next(
        reader.decode(lambda each: decoder.listed(model.with_label_ids(each)), 4, None)
    )
    assert_close(full.log_prob, expected.log_prob[0, : len(full.words)])
