"""GLAT's layer, its model and fusion."""

import keras
import numpy as np
import pytest
import tensorflow as tf

from wsgg import config
from wsgg.data.scene_graphs import TextGraph
from wsgg.decoding.ranking import NOTHING, Triples
from wsgg.layers.dropout import Dropout
from wsgg.layers.glat import GLAT
from wsgg.models.glat import fusion, masked, node_graphs, nodes
from wsgg.models.glat.model import GlatModel
from wsgg.models.glat.node_graphs import NodeGraphs, NodeWords

SMALL = {"layers": 2, "head_width": 5, "feed_forward_width": 7}
NO_HEADS = {"global_heads": 0, "subject_heads": 0, "object_heads": 0}
WORDS = NodeWords.of(["man", "horse", "hat"], ["on", "wearing"])
GRAPH = TextGraph(["man", "horse", "hat", "unicorn"], [(0, "on", 1), (0, "wearing", 2)])


def inputs():
    """Predicate 3 joins 0 to 1, and predicate 4 joins 0 to 2. Node 5 has no neighbours."""
    subjects, objects = np.zeros((2, 1, 6, 6), np.float32)
    subjects[0, [3, 4], 0] = objects[0, [3, 4], [1, 2]] = 1
    return np.random.default_rng(0).normal(size=(1, 6, 12)).astype(np.float32), subjects, objects


@pytest.mark.parametrize(
    ("heads", "pairs"),
    [
        ({"subject_heads": 2}, {(0, 3), (0, 4)}),
        ({"object_heads": 2}, {(1, 3), (2, 4)}),
        ({"neighbour_heads": 1, "equal_weights": True}, {(0, 3), (0, 4), (1, 3), (2, 4)}),
        ({"global_heads": 1}, {(a, b) for b in range(6) for a in range(b)}),
    ],
)
def test_a_head_sees_its_neighbours_and_no_others(heads, pairs):
    layer, (values, *edges) = GLAT(**SMALL | NO_HEADS | heads | {"layers": 1}), inputs()
    before = layer(values, *edges).numpy()
    assert np.isfinite(before).all()
    for node in range(6):
        changed = values.copy()
        changed[0, node] *= -2
        moved = np.flatnonzero((layer(changed, *edges).numpy() != before)[0].any(-1))
        assert set(moved) == {node} | {a + b - node for a, b in pairs if node in (a, b)}


def test_one_layer_is_its_equations():
    layer, (values, subjects, objects) = GLAT(1, 1, 1, 1, 0, 5, 7), inputs()
    result = layer(values, subjects, objects)[0]
    _, heads, joined, _, widen, narrow = layer.blocks[0]

    def norm(x):
        return (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + 1e-5)

    x = values[0]
    v, q, k = (norm(x) @ heads.kernel.numpy()).reshape(6, 3, 3, 5).transpose(1, 2, 0, 3)
    allowed = np.stack([np.ones((6, 6)), subjects[0] + subjects[0].T, objects[0] + objects[0].T])
    weights = allowed * np.exp(q @ k.transpose(0, 2, 1) / np.sqrt(5))
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-30)  # Node 5's local heads give zero.
    x = x + np.hstack(weights @ v) @ joined.kernel.numpy()
    hidden = tf.nn.gelu(norm(x) @ widen.kernel.numpy(), approximate=True).numpy()
    np.testing.assert_allclose(result, norm(x + hidden @ narrow.kernel.numpy()), atol=1e-5)


def test_reordering_nodes_reorders_outputs_and_padding_changes_nothing():
    layer, (values, *edges) = GLAT(**SMALL), inputs()
    expected = layer(values, *edges).numpy()
    order = np.random.default_rng(1).permutation(6)
    reordered = layer(values[:, order], *(each[:, order][:, :, order] for each in edges))
    np.testing.assert_allclose(reordered, expected[:, order], atol=1e-5)

    values = np.pad(values, [(0, 0), (0, 3), (0, 0)], constant_values=np.nan)
    edges = [np.pad(each, [(0, 0), (0, 3), (0, 3)], constant_values=1) for each in edges]
    padded = layer(values, *edges, mask=np.arange(9)[None] < 6)
    np.testing.assert_allclose(padded, np.pad(expected, [(0, 0), (0, 3), (0, 0)]), atol=1e-5)


@pytest.mark.parametrize("policy", ["float32", "mixed_float16", "mixed_bfloat16"])
def test_in_a_users_model_with_keras_masks_and_both_round_trips(tmp_path, policy):
    ids, edges = keras.Input([None], dtype="int32"), [keras.Input([None, None]) for _ in range(2)]
    layer = GLAT(**SMALL, dtype=policy)
    encoded = layer(keras.layers.Embedding(9, 12, mask_zero=True)(ids), *edges)
    model = keras.Model([ids, *edges], keras.layers.Dense(3)(encoded))
    assert encoded.dtype == policy.removeprefix("mixed_")
    assert {weight.dtype for weight in layer.weights} == {"float32"}

    given = [np.array([[1, 2, 3, 4, 5, 0]], np.int32), *inputs()[1:]]
    model.compile("adam", "mse", jit_compile=False)
    assert np.isfinite(model.train_on_batch(given, np.ones((1, 6, 3))))
    expected = model(given).numpy()
    assert (model(given, training=True).numpy() != expected).any()
    tolerance = 1e-5 if policy == "float32" else 0.1
    unpadded = model([given[0][:, :5], *(each[:, :5, :5] for each in given[1:])])
    np.testing.assert_allclose(unpadded, expected[:, :5], atol=tolerance)

    model.save(tmp_path / "model.keras")
    np.testing.assert_array_equal(
        keras.saving.load_model(tmp_path / "model.keras")(given), expected
    )
    model.export(tmp_path / "export", verbose=False)
    loaded = tf.saved_model.load(tmp_path / "export")
    np.testing.assert_allclose(loaded.serve(given), expected, atol=tolerance)


def test_a_layer_without_heads_is_refused():
    with pytest.raises(ValueError, match=r"heads=\(0, 0, 0, 0\)"):
        GLAT(**NO_HEADS)


def test_every_weight_gets_a_gradient_and_the_losses_are_their_formulas():
    text = "model { [Glat.ext] { embedding_dims: 12 n_layer: 3 head_dims: 4 } }"
    model = GlatModel(config.expand(text, ""), WORDS._asdict())
    graph = WORDS.encode(GRAPH, "")
    assert graph.tolist() == [
        *([3, -1, -1, 3], [4, -1, -1, 4], [5, -1, -1, 5], [1, -1, -1, 0]),
        *([6, 0, 1, 6], [7, 0, 2, 7]),
    ]
    batch = node_graphs.collate([node_graphs.masked(graph, np.arange(6) == 4)], (2, 8))
    with tf.GradientTape() as tape:
        losses, tensors = model(tf.nest.map_structure(tf.constant, batch), dropout=Dropout())
        total = losses["node"].value() + losses["edge"].value()
    assert len(model.named_weights()) == len(model.weights)
    for weight, gradient in zip(model.weights, tape.gradient(total, model.weights), strict=True):
        assert tf.norm(tf.convert_to_tensor(gradient)) > 1e-6, weight.path

    probabilities = tf.nn.softmax(tensors["logits"][0]).numpy()
    np.testing.assert_allclose(probabilities[:4, 3:6].sum(-1), 1, rtol=1e-5)
    np.testing.assert_allclose(probabilities[4:6, 6:].sum(-1), 1, rtol=1e-5)
    expected = -np.log(probabilities[[0, 1, 2, 4, 5], [3, 4, 5, 6, 7]]).mean()
    assert float(losses["node"].value()) == pytest.approx(expected, 1e-5)
    kinds = [[0, 1, 2, 2], [0, 2, 1, 2]]  # subject, object or neither, for each predicate
    edges = tf.nn.log_softmax(tensors["edge_logits"][0], 0).numpy()
    expected = -np.mean([edges[kinds[p][e], 4 + p, e] for p in range(2) for e in range(4)])
    assert float(losses["edge"].value()) == pytest.approx(expected, 1e-5)


def test_fusion_is_the_formula():
    perception, logits = np.log([[0.5, 0.3, 0.2]]), np.log([[0.1, 0.8, 0.1]])
    expected = np.exp((0.5 * perception + 0.8 * logits) / 1.3)
    fused = fusion.fuse(*(tf.constant(x, tf.float32) for x in (perception, logits + 5)), [True] * 3)
    np.testing.assert_allclose(np.exp(fused), expected / expected.sum(), rtol=1e-5)


def test_fusion_leaves_alone_what_glat_does_not_know():
    perception = tf.math.log([[0.5, 0.3, 0.2], [0.2, 0.3, 0.5]])
    logits = tf.math.log([[0.1, 0.9, 1e9]] * 2)
    first, second = np.exp(fusion.fuse(perception, logits, tf.constant([True, True, False])))
    shared = np.array([0.5, 0.3]) ** (0.5 / 1.4) * np.array([0.1, 0.9]) ** (0.9 / 1.4)
    np.testing.assert_allclose(first, [*(0.8 * shared / shared.sum()), 0.2], rtol=1e-5)
    np.testing.assert_allclose(second, [0.2, 0.3, 0.5], rtol=1e-5)


@pytest.mark.parametrize("constrained", [False, True])
def test_triples_become_nodes_and_are_ranked_again_as_by_plain_loops(constrained):
    pairs = [(5, 2), (5, 2), (2, 7), (2, 5), (1, 1), (1, 1), (1, 1), (1, 1)]
    subjects, objects = tf.constant(np.array(pairs, np.int32).T[:, None])
    log_prob = tf.constant([[-1.0, -2, -3, -4, *[NOTHING] * 4]])
    graph = nodes.from_triples(Triples(log_prob, subjects, objects, *[None] * 6), 4)
    assert graph.proposals[graph.is_entity].numpy().tolist() == [5, 2, 7]
    assert graph.mentions[graph.is_entity].numpy().tolist() == [0, 1, 5]
    assert np.flatnonzero(graph.is_predicate).tolist() == [0, 2, 3]

    rng = np.random.default_rng(0)
    entities, predicates = (np.log(rng.dirichlet([1] * 3, n)).astype(np.float32) for n in (4, 8))
    expected = []
    for row in 0, 2, 3:
        first, second = ([5, 2, 7].index(end) for end in pairs[row])
        own = [
            (entities[first, s] + predicates[row, p] + entities[second, o], *pairs[row], s, p, o)
            for s, p, o in np.ndindex(3, 3, 3)
        ]
        expected += [max(own)] if constrained else own
    expected = sorted(expected, reverse=True)[:8]
    ranked = nodes.to_triples(
        graph, *map(tf.constant, (entities[None], predicates[None])), constrained, constrained
    )
    found = np.stack([field[0] for field in ranked], -1)[ranked.log_prob[0] > NOTHING]
    np.testing.assert_allclose(found[:, :6], expected, rtol=1e-5)
    np.testing.assert_allclose(np.log(found[:, 6:]).sum(-1), found[:, 0], rtol=1e-5)


def test_the_frequency_baseline_backs_off():
    rides = TextGraph(["man", "horse"], [(0, "on", 1)])
    wears = TextGraph(["man", "hat"], [(0, "wearing", 1)])
    counts = masked.Frequencies(
        NodeGraphs(WORDS.encode(g, "") for g in [rides, wears, wears]), WORDS
    )

    def guess(*words):
        graph = WORDS.encode(TextGraph(words[::2], [(0, words[1], 1)]), "")
        return [WORDS.words[counts.guess(graph)[row]] for row in (0, 2, 1)][words.index("?")]

    assert guess("man", "?", "horse") == guess("hat", "?", "horse") == "on"
    assert guess("man", "?", "unicorn") == "wearing"
    assert guess("man", "on", "?") == "horse"
