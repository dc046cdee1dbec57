"""GLAT through the commands: training, refining, fine-tuning, fusion and export."""

import json
import shutil

import numpy as np
import pytest
import tensorflow as tf

from tests import layouts, support
from wsgg import config
from wsgg.config import checks
from wsgg.data import graph_lines, records
from wsgg.data.reader import RecordReader
from wsgg.data.scene_graphs import BoxedObjects, BoxedTriples, to_json
from wsgg.decoding import outputs
from wsgg.inference import prediction, served, writing
from wsgg.metrics.recall import Recall, under_constraint
from wsgg.models import experiment
from wsgg.models.base.model import compiled
from wsgg.models.glat import graph_reader, perceived, targets
from wsgg.models.glat.decoder import Perception
from wsgg.models.glat.node_graphs import TARGET, NodeWords
from wsgg.models.glat.refinement import Refinement
from wsgg.protos import reader_pb2
from wsgg.training import jobs
from wsgg.utils.errors import UserError

FACTS = [("man", "on", "horse"), ("horse", "near", "dog"), ("hat", "on", "cow")]
CONFIG = """
include: "glat"
train_reader { scene_graph_reader { input_pattern: "graphs.jsonl" batch_size: 7 } }
test_reader { scene_graph_reader { input_pattern: "graphs.jsonl" } }
model { [Glat.ext] { embedding_dims: 16 n_layer: 1 head_dims: 4 feed_forward_units: 8
                     dropout_keep_prob: 1 validation_share: 0.2 } }
train_config { max_steps: 300 save_checkpoints_steps: 150
               learning_rate_schedule { polynomial_decay { initial_learning_rate: 0.01 } } }
"""


def line(image_id, *triples, **fields):
    objects = [{"name": words[at]} for words in triples for at in (0, 2)]
    relations = [
        {"subject": 2 * n, "predicate": words[1], "object": 2 * n + 1}
        for n, words in enumerate(triples)
    ]
    return {"id": image_id, "objects": objects, "relations": relations} | fields


def glat(text):
    return f"model {{ [Glat.ext] {{ {text} }} }}"


def load(home, name, *overrides):
    return experiment.load(str(home / "glat.pbtxt"), str(home / name), overrides)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A GLAT in glat/ and a WSSGG model in model/. Each has a word that the other lacks."""
    home = tmp_path_factory.mktemp("glat")
    lines = [line(n, FACTS[n % 3], split="train") for n in range(90)]
    lines += [line(n, FACTS[n % 3], split="test") for n in range(90, 150)]
    layouts.write_lines(home / "graphs.jsonl", [*lines, line(200, ("a", "b", "c"), split="val")])
    (home / "glat.pbtxt").write_text(CONFIG)
    out = support.run("train", f"--pipeline_proto={home}/glat.pbtxt", f"--model_dir={home}/glat")
    assert "step 300: validation accuracy" in out
    support.train(
        support.load(home, support.FULL, "seed: 1 train_config { max_steps: 60 }"), False, False
    )
    return home


def test_it_learns_its_words_and_graphs_from_the_training_split(home):
    run = experiment.load(None, str(home / "glat"))
    assert sorted(filter(None, run.new_model().vocabulary.words)) == sorted(
        {w for t in FACTS for w in t}
    )
    sizes = [len(targets.load(run.new_model(), name)) for name in config.READERS]
    assert sizes[0] + sizes[1] == 90 and 5 < sizes[1] < 30 and sizes[2] == 60
    metrics = jobs.test(run, None, "result.csv").metrics
    assert metrics["metrics/accuracy"] > 0.75 < metrics["metrics/frequency_accuracy"]
    assert {"losses/node", "losses/edge"} <= support.summaries(home / "glat/train").keys()
    assert support.summaries(home / "glat/eval")["metrics/accuracy"].keys() == {150, 300}


@pytest.mark.parametrize(
    ("splits", "name", "field", "expected"),
    [
        (["train", None, "val", "test"], "train_reader", "", [0, 1]),
        (["train", None, "val", "test"], "eval_reader", "", [2]),
        ([None, None], "test_reader", "", [0, 1]),
        (["val"], "test_reader", "", [0]),
        (["train", "val"], "test_reader", "val", [1]),
        (["train", "test"], "eval_reader", "", "no val line .* only test and train"),
        (["test"], "eval_reader", "", "no val line"),
        (["train", "val"], "test_reader", "", "no test line"),
        (["train", None], "test_reader", "", "no test line .* only train"),
    ],
)
def test_a_reader_never_takes_another_split_for_its_own(tmp_path, splits, name, field, expected):
    lines = [line(n, (str(n), "on", "x"), split=split) for n, split in enumerate(splits)]
    options = reader_pb2.Reader()
    options.scene_graph_reader.input_pattern.append(str(layouts.write_lines(tmp_path / "g", lines)))
    options.scene_graph_reader.split = field
    if isinstance(expected, str):
        with pytest.raises(UserError, match=expected):
            graph_reader.read(options, name)
    else:
        assert [int(graph.nodes[0]) for *_, graph in graph_reader.read(options, name)] == expected


def test_the_captions_of_one_image_are_held_out_together(tmp_path):
    lines = [line(image, FACTS[0], caption_index=n) for n, image in enumerate("aaba")]
    options = reader_pb2.Reader()
    options.scene_graph_reader.input_pattern.append(str(layouts.write_lines(tmp_path / "g", lines)))
    assert [image for image, *_ in graph_reader.read(options, "train_reader")] == [0, 0, 2, 0]


def test_an_epoch_has_every_graph_once_in_batches_of_one_size(home, tmp_path):
    sizes = [1, 2, 3, 3, 9, 30, 30, 200]
    path = layouts.write_lines(
        tmp_path / "g", [line(n, *[FACTS[0]] * k) for n, k in enumerate(sizes)]
    )
    reader = f'train_reader {{ scene_graph_reader {{ input_pattern: "{path}" batch_size: 3 }} }}'
    feed = load(home, "epoch", reader, glat("validation_share: 0")).new_model().feed(1)
    batches = [batch.words.numpy() for (batch,) in feed.batches(range(5), range(1))]
    assert sorted(batch.shape for batch in batches) == [
        (1, 28),
        (1, 1024),
        (2, 128),
        (3, 10),
        (3, 10),
    ]
    assert sorted(n // 3 for batch in batches for n in (batch > 0).sum(1) if n) == sizes
    later = [batch.words.numpy() for (batch,) in feed.batches(range(3, 15), range(1))]
    assert all(map(np.array_equal, later[:2], batches[3:], strict=True))
    assert [each.shape for each in later[2:7]] != [each.shape for each in later[7:]]
    words = np.concatenate([batch[batch > 0] for batch in batches])
    assert np.isin(words, [1, 2]).mean() == pytest.approx(0.3, abs=0.05)  # the masks
    layouts.write_lines(path, [line(0, *[FACTS[0]] * 700)])
    with pytest.raises(UserError, match=r"line 1 .* 2100 objects and relations; GLAT's limit"):
        load(home, "epoch", reader).new_model().feed(1)


def test_it_learns_from_the_text_graphs_of_records(home):
    reader = f'train_reader {{ caption_graph_reader {{ input_pattern: "{home}/data/train*" }} }}'
    run = load(home, "text", reader, glat("validation_share: 0"))
    assert set(run.words["entities"].words) == {"", *support.ENTITIES}
    assert len(targets.load(run.new_model(), "train_reader")) == 2 * 23


def test_refine_fills_corrects_and_keeps_all_else(home, tmp_path):
    scored = line("b", ("Man", "near", "horse"), ("unicorn", "on", "horse"), note="é")
    scored["relations"][0]["scores"] = {"near": 0.55, "on": 0.45}
    scored["objects"][0] |= {"score": 0.9, "box": [0, 0, 1, 1]}
    scored["objects"][2]["score"] = 0.01
    given = [line(0, ("horse", "[MASK]", "dog")), line(1, ("man", "on", "[mask]")), line(2), scored]
    layouts.write_lines(tmp_path / "in", given)
    flags = f"--model_dir={home}/glat", f"--graphs={tmp_path}/in", f"--output={tmp_path}/out"
    assert "filled 2 words" in support.run("refine", *flags)
    first, second, empty, corrected = map(json.loads, (tmp_path / "out").read_text().splitlines())
    assert (first["relations"][0]["predicate"], second["objects"][1]["name"]) == ("near", "horse")
    assert empty == given[2] and corrected["note"] == "é"
    assert corrected["objects"][1:] == scored["objects"][1:]
    assert corrected["objects"][0] | {"score": 0.9} == scored["objects"][0]
    assert corrected["relations"][1] == scored["relations"][1]
    assert sum(corrected["relations"][0]["scores"].values()) == pytest.approx(1)


def test_refine_spreads_the_rest_of_a_score_and_applies_the_formula(home):
    model = experiment.load(None, str(home / "glat")).trained_model()
    for weight in model.node_decoder.weights:
        weight.assign(tf.zeros(weight.shape))
    horse = model.vocabulary.id("horse", False)
    model.node_decoder.bias.assign(np.log(16) * (np.arange(10) == horse))  # 0.8, and 0.05 for four
    given = line(1) | {"objects": [{"name": "man", "score": 0.4}]}
    (result,) = Refinement(model)([graph_lines.check(given, "")])
    fused = np.array([0.15, 0.4, *[0.15] * 3]) ** (1 / 3) * np.array([0.8, *[0.05] * 4]) ** (2 / 3)
    assert result["objects"] == [
        {"name": "horse", "score": pytest.approx(fused[0] / fused.sum(), 1e-5)}
    ]


def test_refine_ranks_a_predicted_list_anew_and_keeps_its_guesses(home):
    model = experiment.load(None, str(home / "glat")).trained_model()
    for weight in model.node_decoder.weights:
        weight.assign(tf.zeros(weight.shape))
    on = model.vocabulary.id("on", True)
    model.node_decoder.bias.assign(np.log(9) * (np.arange(10) == on))  # on 0.9, near 0.1
    objects = [{"name": f"unknown {n}", "box": [0, 0, 1, n / 2], "score": 0.5} for n in (1, 2)]
    relations = [
        {"subject": 0, "predicate": word, "object": 1, "score": own / 4, "predicate_score": own}
        for word, own in [("near", 0.6), ("on", 0.4)]
    ]
    given = graph_lines.check({"id": 1, "objects": objects, "relations": relations}, "")
    (result,) = Refinement(model)([given])
    fused = np.array([0.4, 0.6]) ** 0.4 * np.array([0.9, 0.1]) ** 0.6
    assert [each["predicate"] for each in result["relations"]] == ["on", "near"]
    scores = [each["score"] for each in result["relations"]]
    assert scores == pytest.approx(fused / fused.sum() / 4, 1e-5)


def test_a_nodes_distribution_is_the_one_that_named_it(home):
    run = support.load(home, support.FULL)
    decoder = run.trained_model().decoder()
    reader = RecordReader(config.reader(run.pipeline, "test_reader"), "test_reader")
    _, proposals = next(reader.decode(decoder.model.with_label_ids, 4, decoder.vocabulary))
    final = decoder(proposals).final
    found = final.log_prob > -np.inf
    for logits, words, scores in zip(
        decoder.word_logits(proposals, final)[:3], final[3:6], final[6:], strict=True
    ):
        picked = tf.gather(tf.nn.softmax(logits), words, batch_dims=2)
        np.testing.assert_allclose(picked[found], scores[found], atol=1e-5)
    seen = Perception(decoder, NodeWords.of(["man", "horse"], ["on"]))(proposals)
    entities, predicates = (np.exp(each) for each in seen.log_probs)
    assert not entities[..., [0, 5]].any() and not predicates[..., :3].any()  # "on"; man, horse
    with pytest.raises(UserError, match="in common"):
        Perception(decoder, NodeWords.of(["man"], ["beside"]))


def test_targets_come_from_overlapping_boxes():
    words = NodeWords.of(["man", "horse"], ["on", "near"])
    boxes = np.array([[0, 0, 0.5, 0.5], [0.5, 0.5, 1, 1], [0, 0.5, 0.5, 1], [0, 0, 0, 0]])
    nodes = [[3, -1, -1], [3, -1, -1], [4, -1, -1], [0, -1, -1], [5, 0, 1], [0, -1, -1], [5, 1, 0]]
    truth = BoxedTriples([("man", "near", "horse")], boxes[:1] * 0.9, boxes[1:2])
    padded = np.pad(nodes, [(0, 0), (0, 1)])
    graph = perceived.with_targets(padded, boxes, truth, words, np.random.default_rng(0))
    assert graph[:, TARGET].tolist() == [3, 4, 0, 6, 0]


def tuning(home, kind, pattern="data/train.tfrecord"):
    folders = f'glat_dir: "{home}/glat" perception_dir: "{home}/model"'
    return (
        glat(f"mask_probability: 0.1 fine_tune {{ {folders} targets: {kind} }}"),
        f'train_reader {{ caption_graph_reader {{ input_pattern: "{home}/{pattern}" }} }}',
        'unset: "test_reader" train_config { max_steps: 2 }',
    )


def test_fine_tuning_starts_from_glat_and_from_text_reads_no_box_label(home):
    stripped = []
    for data in tf.data.TFRecordDataset(str(home / "data/train.tfrecord")):
        example = tf.train.Example.FromString(data.numpy())
        for key in [key for key in example.features.feature if key.startswith("scene_graph/")]:
            del example.features.feature[key]
        stripped.append(example.SerializeToString())
    support.write_records(home / "stripped", stripped)
    graphs = [
        targets.load(
            load(home, "x", *tuning(home, "TEXT_GRAPHS", pattern)).new_model(), "train_reader"
        ).nodes
        for pattern in ("data/train.tfrecord", "stripped")
    ]
    np.testing.assert_array_equal(*graphs)
    assert graphs[0][graphs[0][:, 1] >= 0, TARGET].any()

    run = load(home, "tuned", *tuning(home, "ANNOTATED_BOXES"))
    support.train(run, True, False)
    start = experiment.load(None, str(home / "glat")).folder.load().weights
    support.assert_same_arrays(run.folder.latest().weights, start, 0.03)
    assert "metrics/perception_accuracy" in support.summaries(home / "tuned/eval")


def test_the_test_job_predict_and_an_export_give_the_same_fused_graphs(home, tmp_path):
    for name in "glat", "model":
        shutil.copytree(home / name, tmp_path / name)
    model, fused = f"--model_dir={tmp_path}/model", f"--glat_dir={tmp_path}/glat"
    out = support.run("train", model, fused, "--job=test", "--grounding")
    assert "perception, by nodes" in out and "Grounding accuracy" in out
    patterns = [str(home / "data/val.tfrecord")]
    support.run("predict", model, fused, f"--input_pattern={patterns[0]}", f"--output={tmp_path}/a")
    support.run("export", model, fused, f"--export_dir={tmp_path}/export")
    shutil.rmtree(tmp_path / "glat")
    exported = served.from_export(tmp_path / "export")
    reader = prediction.open_records(exported, patterns)
    writing.write(prediction.of_records(exported, reader, {}, []), tmp_path / "b")
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()

    recall = Recall()
    for record, graph in zip(reader, graph_lines.read(tmp_path / "a"), strict=True):
        recall.add(record.annotations(), graph.boxed_triples())
    names, values = (tmp_path / "model/testing_result_file_fused.csv").read_text().split()
    tested = dict(zip(names.split(","), map(float, values.split(",")), strict=True))
    for name, value in recall.all_protocols().items():
        if "constrained" in name:  # The test job constrains before the list is cut.
            assert tested[f"metrics/{name}"] >= value - 1e-4
        else:
            assert tested[f"metrics/{name}"] == pytest.approx(value, abs=1e-4)
    assert tested["metrics/scene_graph_recall@100"] > 0


@pytest.mark.parametrize("with_glat", [False, True])
def test_predcls_keeps_the_annotated_boxes_and_their_names(home, with_glat):
    decoding = experiment.load_decoding(str(home / "glat") if with_glat else None, with_glat)
    model = support.serve(support.load(home, support.FULL), decoding)
    reader = prediction.open_records(model, [str(home / "data/val.tfrecord")], "predcls")
    for record, triples in prediction.predict(model, reader):

        def objects(of):
            ends = zip(of.words, of.subject_boxes.tolist(), of.object_boxes.tolist(), strict=True)
            return [((s, *first), (o, *second)) for (s, _, o), first, second in ends]

        pairs = objects(triples)
        assert {end for pair in pairs for end in pair} == {
            end for pair in objects(record.annotations()) for end in pair
        }
        assert (len(set(pairs)) == len(pairs)) == with_glat  # the graph constraint


def test_the_tasks_give_every_annotated_object_once_and_one_name(home, tmp_path):
    rng = np.random.default_rng(0)
    boxes = support.random_boxes(rng, 8)  # more than max_n_proposal
    names, places = ["man", "horse", "hat", "dog"] * 2 + ["dog"], [*range(8), 0]
    truth = BoxedTriples([("man", "on", "horse")], boxes[:1], boxes[1:2])
    given = boxes, rng.normal(size=(8, support.WIDTH)), (), truth
    listed = records.serialize(1, *given, objects=BoxedObjects(names, boxes[places]))
    paths = [support.write_records(tmp_path / "r", [listed, records.serialize(2, *given)])]
    wide = "relation_options { relation_max_total_size: 360 }"  # every pair's five
    wide += " common_sense_options { relation_max_total_size: 1080 }"
    model = support.serve(support.load(home, support.FULL, support.model(wide)))

    def objects(task):
        for _, triples in prediction.predict(model, prediction.open_records(model, paths, task)):
            found = to_json(triples)["objects"]
            yield sorted((abs(boxes - o["box"]).sum(1).argmin(), o["name"]) for o in found)

    assert list(objects("predcls")) == [
        sorted(zip(places, names, strict=True)),
        [(0, "man"), (1, "horse")],  # A record with no list names only those in its triples.
    ]
    with_list, without = ([place for place, _ in each] for each in objects("sgcls"))
    assert (with_list, without) == (sorted(places), list(range(8)))


def test_the_constraint_comes_before_the_list_is_cut(home):
    def lists(total, constrained):
        text = f"relation_max_total_size: {total}"
        sizes = support.model(f"relation_options {{ {text} }} common_sense_options {{ {text} }}")
        run = support.load(home, support.FULL, sizes)
        decoder = run.trained_model().decoder()
        reader = RecordReader(config.reader(run.pipeline, "test_reader"), "test_reader")
        _, proposals = next(reader.decode(decoder.model.with_label_ids, 4, decoder.vocabulary))
        final = compiled(lambda given: decoder.both(given)[constrained].final)(proposals)
        arrays = outputs.numeric(final, proposals.boxes)
        return outputs.by_image(outputs.with_words(arrays, tf.constant(decoder.vocabulary.words)))

    for whole, short in zip(lists(1000, False), lists(30, True), strict=True):
        assert short.words == under_constraint(whole).words[:30]


def test_sgcls_refuses_detected_proposals(home, tmp_path):
    boxes = np.array([[0, 0, 0.5, 0.5]])
    truth = BoxedTriples([("man", "on", "horse")], boxes + 0.3, boxes + 0.4)
    record = records.serialize(1, boxes, np.ones((1, support.WIDTH)), (), truth)
    options = config.reader(support.load(home, support.FULL).pipeline, "test_reader")
    options.input_pattern[:] = [support.write_records(tmp_path / "r", [record])]
    with pytest.raises(UserError, match="record 1: its proposals aren't its annotated boxes"):
        next(RecordReader(options, "", task="sgcls").decode(lambda given: given, 1, None))


def test_a_model_of_the_wrong_kind_is_refused(home):
    assert "is a GLAT model" in support.refused(
        "export", f"--model_dir={home}/glat", "--export_dir=x"
    )
    with pytest.raises(UserError, match="is a scene graph generator"):
        experiment.load_decoding(str(home / "model"))
    with pytest.raises(UserError, match="holds a Cap2SG model"):
        load(home, "model")


@pytest.mark.parametrize("path", sorted(support.ROOT.glob("configs/glat/*")), ids=lambda p: p.name)
@pytest.mark.parametrize("baseline", ["transformer", "graph_attention", "graph_convolution"])
def test_the_shipped_configs_and_baselines_are_valid(path, baseline):
    pipeline = config.override(config.load(path), [f'include: "glat_{baseline}"'])
    checks.check(pipeline)
    checks.check_training(pipeline)
    options = config.model_options(pipeline)
    assert bool(options.global_heads) == (baseline == "transformer")
