"""What the recorded numbers can't show: padding, dropout, negatives and other vocabularies."""

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from wsgg.data.batches import Capacity
from wsgg.data.scene_graphs import TextGraph
from wsgg.data.vocabulary import Vocabulary
from wsgg.layers.dropout import Dropout
from wsgg.models.base.model import compiled
from wsgg.models.cap2sg.losses import triple_loss
from wsgg.models.cap2sg.sequential import other_proposals
from wsgg.training.step import Step

GRAPH = TextGraph(["man:old", "horse:red,red,shiny", "unicorn"], [(0, "on", 1), (2, "near", 0)])
IMAGES = [(6, GRAPH), (3, GRAPH), (1, GRAPH), (0, GRAPH), (4, TextGraph()), (2, TextGraph(["hat"]))]
TIGHT, LOOSE = Capacity(6, 6, 3, 11, 6, 12), Capacity(9, 11, 8, 40, 17, 30)
SELF_ATTENTION = support.model("""
  hidden_units: 7
  preprocess_options { bias_mode: BIAS_MODE_TRAIN_FROM_EMBEDDING }
  linguistic_options { graph_network { self_attention { key_dims: 4 n_head: 2 n_layer: 2 } } }
""")


def build(tmp_path, *overrides):
    run = support.load(tmp_path, *overrides)
    model, rng = run.new_model(), np.random.default_rng(1)
    for weight in model.trainable_weights:
        weight.assign(rng.normal(0, 0.4, weight.shape))
    return model, Step(model, run.pipeline.train_config, 0, tf.distribute.get_strategy())


def batch_of(model, capacity, images=IMAGES):
    rng = np.random.default_rng(0)
    given = [
        (support.random_boxes(rng, count), rng.normal(size=(count, support.WIDTH)), graph)
        for count, graph in images
    ]
    return support.batch(given, model.vocabulary, capacity)


@pytest.mark.parametrize("variant", ["", SELF_ATTENTION], ids=["message_passing", "self_attention"])
def test_every_weight_learns_and_padding_changes_nothing(tmp_path, variant):
    model, step = build(tmp_path, support.FULL, variant, support.model("weight_decay: 0"))
    with tf.GradientTape() as tape:
        model(batch_of(model, TIGHT), dropout=Dropout())
    assert {id(v) for v in tape.watched_variables()} == {
        id(w.value) for w in model.trainable_weights
    }
    assert len(model.named_weights()) == len(model.weights)

    (losses, gradients), padded = (step.gradients(batch_of(model, c), 0) for c in (TIGHT, LOOSE))
    support.assert_same_arrays(padded[0], losses, 1e-5)
    support.assert_same_arrays(padded[1], gradients, 1e-5)
    assert all(loss > 0 for name, loss in losses.items() if name != "regularization")
    # A softmax cancels these biases.
    cancelled = {"attention_head", "edge_scores", "entity_bias", "attribute_bias", "relation_bias"}
    for name, gradient in gradients.items():
        assert (
            np.abs(gradient).max() > 1e-5 or name.removesuffix("/bias").split("/")[-1] in cancelled
        ), name


def test_a_batch_with_nothing_in_it_has_finite_gradients(tmp_path):
    model, step = build(tmp_path, support.FULL, support.DROPOUT)
    losses, gradients = step.gradients(batch_of(model, TIGHT, [(0, GRAPH)]), 0)
    assert losses["total"] == losses["regularization"]
    assert all(np.isfinite(gradient).all() for gradient in gradients.values())


def test_predictions_do_not_depend_on_padding_or_neighbours(tmp_path):
    model, _ = build(tmp_path, support.FULL)
    decoder = model.decoder()
    decode = compiled(lambda proposals: decoder(proposals))
    proposals = batch_of(model, LOOSE).proposals
    boxes, features, counts, _, _ = proposals
    real = tf.sequence_mask(counts, LOOSE.proposals)[..., None]
    together = decode(
        proposals._replace(
            boxes=tf.where(real, boxes, boxes[0, 0]), features=tf.where(real, features, 9.0)
        )
    )
    found = np.isfinite(together.final.log_prob).sum(1)
    assert [count > 0 for count in found] == [count > 1 for count in counts]
    for image in range(len(IMAGES)):
        own = slice(image, image + 1)
        alone = decode(
            tf.nest.map_structure(
                lambda each, own=own: each[own, :6] if each.ndim > 1 else each[own], proposals
            )
        )
        for ours, theirs in zip(alone[1:3], together[1:3], strict=True):
            kept = np.isfinite(theirs.log_prob[image])
            assert (np.isfinite(ours.log_prob[0]) == kept).all()
            for left, right in zip(ours, theirs, strict=True):
                np.testing.assert_allclose(left[0][kept], right[image][kept], atol=1e-5)


def test_what_was_learnt_for_a_word_follows_it(tmp_path):
    model, _ = build(tmp_path, support.FULL)
    given = np.random.default_rng(0).normal(size=(4, 6)).astype(np.float32)
    words = model.words.lookup(model.other_words(Vocabulary(["", "on", "cat", "man"], given)))
    own, rows = model.words.lookup(), [0, model.vocabulary.id("on"), model.vocabulary.id("man")]
    np.testing.assert_array_equal(words.vectors.numpy()[[0, 1, 3]], own.vectors.numpy()[rows])
    np.testing.assert_array_equal(words.vectors[2], given[2])
    for role, bias in words.biases.items():
        np.testing.assert_array_equal(bias, np.insert(own.biases[role].numpy()[rows], 2, 0))


def test_bfloat16_is_near_float32(tmp_path):
    totals = []
    for precision in "FLOAT32", "BFLOAT16":
        model, step = build(tmp_path, support.FULL, support.model(f"precision: {precision}"))
        totals.append(float(step([batch_of(model, TIGHT)], 0, 0, False).losses["total"]))
    assert totals[0] != totals[1] == pytest.approx(totals[0], rel=0.01)


def test_the_step_is_one_xla_program_with_no_string_or_callback(tmp_path):
    model, step = build(tmp_path, support.FULL, support.DROPOUT)
    count = tf.constant(0, tf.int64)
    inputs = [batch_of(model, TIGHT)], count, count, tf.constant(False)
    program = compiled(step.alone).experimental_get_compiler_ir(*inputs)(stage="hlo")
    assert "dot(" in program
    assert not any(word in program for word in ("custom-call", "outfeed", "infeed", "send("))


@pytest.mark.parametrize("field", support.DROPOUT_FIELDS)
def test_each_dropout_acts_in_training_only(tmp_path, field):
    def loss(model, dropout):
        return float(sum(mean.value() for mean in model(batch, dropout=dropout).losses.values()))

    plain, noisy = (build(tmp_path, support.FULL, more)[0] for more in ("", support.model(field)))
    batch = batch_of(plain, TIGHT)
    assert loss(noisy, Dropout()) == loss(plain, Dropout(1)) != loss(noisy, Dropout(1))


def test_dropout_masks_are_repeatable_even_and_independent():
    ones = tf.ones([200, 500])
    first = Dropout(0, 0, 0)
    masks = [first(ones, 0.8), first(ones, 0.8)]
    masks += [Dropout(*seeds)(ones, 0.8) for seeds in [(1, 0, 0), (0, 1, 0), (0, 0, 1), (0, 2, 0)]]
    np.testing.assert_array_equal(masks[0], Dropout(0, 0, 0)(ones, 0.8))
    assert set(np.unique(masks)) == {0, 1.25}
    np.testing.assert_allclose(np.mean(masks, axis=(1, 2)), 1, atol=0.006)
    rows = [np.roll(mask, shift).ravel() for mask in masks for shift in (0, 1, 2, 500)]
    np.testing.assert_allclose(np.corrcoef(rows), np.eye(len(rows)), atol=0.015)


def test_a_negative_is_any_other_proposal():
    draws = tf.constant([0, 0.3, 0.4, 0.6, 0.7, np.nextafter(np.float32(1), 0)], tf.float32)
    assert other_proposals(2, 4, draws).numpy().tolist() == [3, 3, 0, 0, 1, 1]
    assert other_proposals(0, 1, draws).numpy().tolist() == [0] * 6


def test_triple_loss_by_hand():
    third = np.log(3).astype(np.float32)  # The sigmoid of this is 3/4.
    true, false = tf.constant([third, 0, 5]), tf.constant([[third, 9, 5], [0, 9, 5]])
    loss = triple_loss(
        true, false, tf.constant([True, True, False]), tf.constant([True, False, True])
    )
    assert float(loss.value()) == pytest.approx(
        -np.log(3 / 4 * 1 / 4 * 1 / 2 * 1 / 2) / 2, rel=1e-5
    )
