"""The improved recipe."""

import itertools

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from wsgg import config
from wsgg.config import checks
from wsgg.data import batches, graph_lines, records
from wsgg.data.batches import Capacity
from wsgg.data.features import Features
from wsgg.data.reader import RecordReader
from wsgg.data.scene_graphs import TextGraph, to_json
from wsgg.data.vocabulary import Vocabulary
from wsgg.decoding import outputs
from wsgg.inference import prediction, served
from wsgg.layers import geometry
from wsgg.layers.dropout import Dropout, uniform
from wsgg.metrics.recall import Recall, under_constraint
from wsgg.models import experiment
from wsgg.models.base import matching
from wsgg.models.base.grounder import Grounder
from wsgg.models.glat.decoder import Perception
from wsgg.models.glat.node_graphs import NodeWords
from wsgg.protos.pairwise_pb2 import Pairwise
from wsgg.serving import saved_model
from wsgg.training import jobs
from wsgg.utils.errors import UserError

IMPROVED = [
    "model { [Pairwise.ext] { hidden_units: 64 pair_units: 8 candidates: 60 } }",
    "model { [Pairwise.ext] { relation_max_total_size: 30 } }",
    support.model(
        "preprocess_options { bias_mode: BIAS_MODE_TRADITION embedding_trainable: true }"
    ),
    "train_config { learning_rate_schedule { exponential_decay { initial_learning_rate: 3e-3 } } }",
    "train_config { max_steps: 600 save_checkpoints_steps: 600 }",
]
OBJECTS = [1, 2, 3, 4, 7, 8]  # by id; 5 and 6 are the predicates


def rewrite(folder, change):
    """The tiny experiment with more images, and `change` applied to each record's fields."""
    support.write_experiment(folder / "data")
    rng = np.random.default_rng(1)
    support.write_records(
        folder / "data/train.tfrecord", [support.random_record(rng, n) for n in range(200)]
    )
    for path in folder.glob("data/*.tfrecord"):
        examples = [tf.train.Example.FromString(d.numpy()) for d in tf.data.TFRecordDataset(path)]
        for example in examples:
            change(example.features.feature)
        support.write_records(path, [example.SerializeToString() for example in examples])


def add_detections(fields):
    count = fields[records.N_PROPOSAL].int64_list.value[0]
    fields[records.LABEL].bytes_list.value.extend(
        [b"Thing", b"thing", b"blur"][min(n, 2)] for n in range(count)
    )
    fields[records.SCORE].float_list.value.extend([0.9, 0.8, 0.5, 0, 0, 0, 0][:count])


@pytest.fixture(scope="module")
def trained(tmp_path_factory):
    folder = tmp_path_factory.mktemp("improved")
    rewrite(folder, add_detections)
    run = support.load(folder, *IMPROVED, support.model("dropout_keep_prob: 0.5"))
    support.train(run, True, False)
    return run


def text_of(*graphs):
    words = Vocabulary(["", "a"], np.zeros((2, 1)))
    images = [(np.zeros((3, 4)), np.zeros((3, 1)), graph) for graph in graphs]
    return support.batch(images, words, Capacity(len(graphs), 3, 5, 9, 4, 1)).text


def test_matching_gives_two_entities_two_proposals_and_images_do_not_meet():
    text = text_of(TextGraph(["a", "a"]), TextGraph(["a"]))
    logits = tf.pad(
        tf.math.log([[0.8, 0.19, 0.01], [0.99, 0.001, 0.009], [0.8, 0.2, 9]]), [[0, 6], [0, 0]]
    )
    usable = np.zeros((9, 3), bool)
    usable[:2], usable[2, :2] = True, True
    matches = matching.one_to_one(logits, usable, text).numpy()
    assert matches[:2].argmax(1).tolist() == [1, 0]
    assert matching.one_to_one(logits, usable, text, rounds=100).numpy()[:2].sum(
        0
    ).max() == pytest.approx(1, 1e-3)
    np.testing.assert_allclose(matches[2], [0.8, 0.2, 0], atol=1e-6)
    np.testing.assert_allclose(matches.sum(1), [1, 1, 1, *[0] * 6], atol=1e-6)


def test_an_edge_supports_the_candidate_that_fits_its_other_end():
    text = text_of(TextGraph(["a", "a"], [(0, "a", 1)]))
    shares, related = np.zeros((9, 3), np.float32), np.zeros((4, 3, 3), np.float32)
    shares[:2], related[0, :2, 0] = [[0.5, 0.5, 0], [1, 0, 0]], [0.1, 0.9]
    found = matching.support(related, shares, text).numpy()
    np.testing.assert_allclose(found[0, :2], [-np.log(3), np.log(3)], atol=1e-3)


def test_each_pair_without_an_edge_weighs_one_on_average():
    text = text_of(
        TextGraph(["a"] * 3, [(0, "a", 1), (2, "a", 1)]), TextGraph(["a"] * 2, [(1, "a", 0)])
    )
    drawn = matching.unrelated_pairs(text, uniform(tf.constant(text.edge_draws), 20_000))
    totals = np.zeros((9, 9))
    np.add.at(totals, (drawn[0], drawn[1]), drawn[2])
    expected = np.zeros((9, 9))
    expected[[0, 1, 1, 2, 3], [2, 0, 2, 0, 4]] = 1
    np.testing.assert_allclose(totals, expected, atol=0.05)


def test_geometry_is_finite_for_any_boxes_and_tells_above_from_below():
    boxes = tf.constant([[0, 0, 0, 0], [0, 0, 1, 1], [0, 0.2, 0.3, 0.8], [0.7, 0.2, 1, 0.8]])
    pairs = geometry.pair(boxes[:, None], boxes[None]).numpy()
    assert pairs.shape == (4, 4, geometry.PAIR_WIDTH) and np.isfinite(pairs).all()
    np.testing.assert_allclose(pairs[[2, 3], [3, 2], :2], [[2.1, 0], [-2.1, 0]], atol=1e-6)


def test_it_learns_and_reads_the_detections_that_its_records_have(trained):
    assert config.serving_reader(config.load(trained.folder.config_path)).detections
    assert trained.folder.vocabularies()["labels"].words == ["", "blur", "thing"]
    metrics = support.summaries(trained.folder.path / "eval")
    assert metrics["metrics/scene_graph_per_image_recall@20"][600] > 0.9
    assert metrics["metrics/grounding_accuracy"][600] > 0.9


def test_training_is_the_same_without_box_labels(tmp_path):
    def strip(fields):
        for key in [key for key in fields if key.startswith("scene_graph/")]:
            del fields[key]

    def train(folder, steps, *more):
        plain = f"train_config {{ max_steps: {steps} optimizer {{ adagrad {{}} }} }}"
        run = support.load(tmp_path / folder, *IMPROVED, plain, *more)
        support.train(run, False, False)
        return run.folder.latest().weights

    rewrite(tmp_path / "stripped", strip)
    rewrite(tmp_path / "whole", lambda fields: None)
    whole = train("whole", 4, support.model("dropout_keep_prob: 0.5"))
    support.assert_same_arrays(train("stripped", 4, support.model("dropout_keep_prob: 0.5")), whole)


def test_decoding_is_the_product_of_four_probabilities_in_any_order_of_proposals(trained):
    decoder = trained.trained_model().decoder()
    reader = RecordReader(config.reader(trained.pipeline, "test_reader"), "test_reader")
    own = max(map(reader.proposals, reader.at(range(5))), key=lambda each: len(each.boxes))
    boxes, count, heads = own.boxes, len(own.boxes), decoder.model.heads(decoder.other)

    def padded(order):
        proposals = batches.stack([batches.select(own, order)], 1, 8)
        return decoder.model.with_label_ids(tf.nest.map_structure(tf.constant, proposals))

    names = decoder.model.name_proposals(heads, padded(np.arange(count)), Dropout())[0][0].numpy()
    cells = np.array(
        [c for c in itertools.product(range(count), OBJECTS, repeat=2) if c[0] != c[2]]
    )
    i, s, j, o = cells.T
    states = decoder.model.pair_state(
        heads, heads.as_subject.numpy()[s] + heads.as_object.numpy()[o], boxes[i], boxes[j]
    )
    scores = (names[i, s] + names[j, o])[:, None] + tf.math.log_sigmoid(heads.related(states))
    scores = (scores + tf.nn.log_softmax(heads.predicates(states)[:, 5:7])).numpy()
    rows, predicates = np.divmod(np.argsort(-scores.ravel())[:30], 2)

    for order in np.arange(count), np.random.default_rng(0).permutation(count):
        found = decoder(padded(order)).final
        np.testing.assert_allclose(found.log_prob[0], scores[rows, predicates], atol=1e-4)
        assert order[found.subject_proposals[0]].tolist() == i[rows].tolist()
        assert order[found.object_proposals[0]].tolist() == j[rows].tolist()
        words = [field[0].numpy().tolist() for field in found[3:6]]
        assert words == [s[rows].tolist(), (predicates + 5).tolist(), o[rows].tolist()]

    # Under the graph constraint, each of the 30 likeliest pairs of objects has its best predicate.
    related = tf.reduce_logsumexp(scores, 1).numpy()
    expected = np.sort(scores.max(1)[np.argsort(-related)[:30]])[::-1]
    constrained = decoder(padded(order), constrained=True).final
    np.testing.assert_allclose(constrained.log_prob[0], expected, atol=1e-4)

    # As nodes for GLAT, the best triple keeps its score.
    seen = Perception(decoder, NodeWords.of(support.WORDS, support.WORDS))(padded(order))
    entities, kinds = (each[0].numpy() for each in seen.log_probs)
    total = entities[0, words[0][0]] + kinds[0, words[1][0]] + entities[1, words[2][0]]
    np.testing.assert_allclose(total + seen.rest[0, 0], found.log_prob[0, 0], atol=1e-4)


def test_objects_and_predicates_are_kept_apart_for_new_words_too(trained, tmp_path):
    (tmp_path / "words").write_text("man\ndog\ncat\non\nunder\nnear")
    every = support.model("relation_options { relation_max_total_size: 2000 }")
    run = experiment.load(None, str(trained.folder), [every], f"{tmp_path}/words")
    model = support.serve(run)
    reader = prediction.open_records(model, config.serving_reader(run.pipeline).input_pattern)
    words = np.array([w for _, triples in prediction.predict(model, reader) for w in triples.words])
    assert set(words[:, ::2].ravel()) == {"man", "dog", "cat"}
    assert set(words[:, 1]) - {"cat"} == {"on", "under", "near"}  # Nothing says what "cat" is.

    for text, role in ("man\ndog", "predicate"), ("man,predicate\non,predicate", "object"):
        (tmp_path / "words").write_text(text)
        with pytest.raises(UserError, match=f"words: has no {role}"):
            experiment.load(None, str(trained.folder), closed_vocabulary_file=f"{tmp_path}/words")


def test_score_gives_its_predictions_the_test_jobs_figures(trained, tmp_path):
    more = support.model("pair_options { list_more_pairs: true }")
    run = experiment.load(None, str(trained.folder), [more])
    model, recall, lengths = support.serve(run), Recall(), []
    reader = prediction.open_records(model, config.serving_reader(run.pipeline).input_pattern)
    for record, triples in prediction.predict(model, reader):
        listed = graph_lines.check({"id": 0} | to_json(triples), "").boxed_triples()
        recall.add(record.annotations(), listed)
        assert len(under_constraint(listed).words) == 30
        lengths.append(len(listed.words))
        assert (np.diff(triples.log_prob) <= 0).all()
    assert max(lengths) > 30
    tested = jobs.test(run, None, str(tmp_path / "result.csv")).metrics
    for name in "recall@20", "constrained_recall@20", "constrained_per_image_mean_recall@100":
        own = recall.all_protocols()[f"scene_graph_{name}"]
        assert tested[f"metrics/scene_graph_{name}"] == own > 0


def test_a_finished_run_learns_when_it_is_given_more_steps(tmp_path):
    decay = "polynomial_decay { initial_learning_rate: 0.01 decay_steps: 3 end_learning_rate: 0 }"
    weights = []
    for steps in 3, 6:
        longer = f"train_config {{ learning_rate_schedule {{ {decay} }} max_steps: {steps} }}"
        run = support.load(tmp_path, *IMPROVED, longer)
        support.train(run, False, False)
        weights.append(run.folder.latest().weights["pairwise/features/kernel"])
    assert np.abs(weights[1] - weights[0]).max() > 0.005


def test_every_label_has_its_own_id_and_an_unknown_one_has_none(tmp_path):
    labels = [f"class {n}" for n in range(600)]
    support.write_experiment(tmp_path / "data")
    given = np.zeros((600, 4)), np.zeros((600, support.WIDTH)), [TextGraph(["man"])]
    record = records.serialize(0, *given, labels=labels, scores=[1] * 600)
    support.write_records(tmp_path / "data/train.tfrecord", [record])
    model = support.load(tmp_path, *IMPROVED).new_model()
    assert sorted(model.label_lookup(labels).numpy()) == list(range(1, 601))
    assert model.label_lookup(["Class  7", "cat", ""]).numpy().tolist() == [
        model.label_lookup("class 7"),
        0,
        0,
    ]


def test_each_part_that_is_left_out_changes_the_losses(trained):
    (batch,) = next(trained.trained_model().feed(1).batches(range(1), range(1)))
    totals = set()
    for part in "", *Pairwise.Part.keys():
        pipeline = config.override(
            trained.pipeline, [f"model {{ [Pairwise.ext] {{ without: [{part}] }} }}"]
        )
        losses = trained._replace(pipeline=pipeline).new_model()(batch, dropout=Dropout()).losses
        totals.add(tuple(float(loss.total) for loss in losses.values()))
    assert len(totals) == 6


def test_its_export_takes_labels_and_scores(trained, tmp_path):
    saved_model.export(trained.trained_model().decoder(), tmp_path / "export")
    model = served.from_export(tmp_path / "export")
    reader = prediction.open_records(
        model, config.reader(trained.pipeline, "test_reader").input_pattern
    )
    record, expected = next(prediction.predict(model, reader))
    (boxes, features), (labels, scores) = record.proposals(12, 99), record.detections()
    signatures = tf.saved_model.load(tmp_path / "export").signatures
    arrays = signatures["serving_default"](
        proposal_boxes=boxes[None],
        proposal_features=features[None],
        num_proposals=[len(boxes)],
        proposal_labels=tf.constant([labels]),
        proposal_scores=scores[None],
    )
    for result in (
        arrays,
        signatures["serving_examples"](examples=next(iter(reader.files.in_order()))[None]),
    ):
        found = next(outputs.by_image(result))
        assert found.words == expected.words
        np.testing.assert_allclose(found.log_prob, expected.log_prob, atol=1e-4)

    bare = records.serialize(1, boxes, features, (), record.annotations())
    plain = support.write_records(tmp_path / "plain", [bare])
    with pytest.raises(UserError, match="record 1: lacks image/proposal/label"):
        next(prediction.predict(model, prediction.open_records(model, [plain])))
    for task in "sgcls", "predcls":  # Annotated boxes have no labels.
        _, found = next(prediction.predict(model, prediction.open_records(model, [plain], task)))
        assert len(to_json(found)["objects"]) == (len(boxes) if task == "sgcls" else 2)
    assert set(record.annotations().words) <= set(found.words)
    ground = Grounder(trained.trained_model(), 6)
    (places,) = ground([(Features(boxes, features), record.text_graphs()[0])])
    assert places.tolist() == list(range(len(places)))


@pytest.mark.parametrize("name", ["gt_graph", "captions"])
def test_the_shipped_configs_are_valid_and_take_no_section_of_the_papers(name):
    pipeline = config.load(support.ROOT / f"configs/improved/{name}.pbtxt")
    checks.check(pipeline)
    checks.check_training(pipeline)
    with pytest.raises(UserError, match="no use for Cap2SG's common_sense_options"):
        checks.check(config.override(pipeline, [support.model("common_sense_options {}")]))
