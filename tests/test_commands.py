"""The commands, as users run them, on a checkpoint of the original."""

import csv
import json
import math
import shutil
import subprocess
import sys

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from wsgg.data import records
from wsgg.data.records import Record
from wsgg.decoding import outputs
from wsgg.inference import prediction, served
from wsgg.models import experiment
from wsgg.serving import saved_model
from wsgg.storage.folder import ModelFolder
from wsgg.training import original
from wsgg.utils.errors import UserError

CASE = support.PARITY / "other_options"
EXAMPLES = str(CASE / "examples.tfrecord")
EXPECTED = json.loads((CASE / "expected.json").read_text())
RECORDS = [Record(data, "") for data in tf.data.TFRecordDataset(EXAMPLES).as_numpy_iterator()]
BOXES, FEATURES = map(np.stack, zip(*(record.proposals(24, 8) for record in RECORDS), strict=True))

WITH_TENSORFLOW_ALONE = """
import json, sys
sys.modules.update(dict.fromkeys(["wsgg", "sonnet", "graph_nets"]))
import tensorflow as tf
model = tf.saved_model.load(sys.argv[1])
examples = next(iter(tf.data.TFRecordDataset(sys.argv[2]).batch(9)))
result = model.signatures["serving_examples"](examples)
print(json.dumps([words.numpy()[0].decode() for words in result["relation_class"]]))
"""


def import_case(case, model_dir, checkpoint="model.ckpt-0"):
    flags = f"--pipeline_proto={case}/pipeline.pbtxt", f"--checkpoint={case}/{checkpoint}"
    return support.run("import_checkpoint", *flags, f"--model_dir={model_dir}")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """A model folder whose config, vocabulary and word vectors are gone."""
    root = tmp_path_factory.mktemp("commands")
    import_case(shutil.copytree(CASE, root / "case"), root / "model")
    shutil.rmtree(root / "case")
    return root / "model"


@pytest.fixture(scope="module")
def export(folder):
    copy = shutil.copytree(folder, folder.parent / "copy")
    support.run("export", f"--model_dir={copy}", f"--export_dir={folder.parent}/export")
    shutil.rmtree(copy)
    return folder.parent / "export"


@pytest.fixture(scope="module")
def serve(export):
    signature = tf.saved_model.load(export).signatures["serving_default"]
    return lambda boxes, features, counts: signature(
        proposal_boxes=tf.constant(boxes, tf.float32),
        proposal_features=tf.constant(features, tf.float32),
        num_proposals=tf.constant(counts, tf.int32),
    )


def assert_recorded(triples, image):
    expected = EXPECTED["refined_triples"][image]
    np.testing.assert_allclose(triples.log_prob, [row[5] for row in expected], atol=1e-4)
    assert triples.words[:20] == [(row[1], row[2], row[4]) for row in expected[:20]]
    for column, boxes in (0, triples.subject_boxes), (3, triples.object_boxes):
        np.testing.assert_array_equal(boxes[:20], BOXES[image, [r[column] for r in expected[:20]]])


def test_a_folder_and_its_export_predict_the_recorded_graphs(folder, export, tmp_path):
    bare = [records.serialize(None, *image) for image in zip(BOXES, FEATURES, strict=True)]
    bare.append(records.serialize(77, BOXES[0, :0], FEATURES[0, :0]))
    path = support.write_records(tmp_path / "bare.gz", bare, "GZIP")
    for name, flag in ("a", f"--model_dir={folder}"), ("b", f"--export_dir={export}"):
        flags = flag, f"--input_pattern={path}", f"--output={tmp_path / name}"
        support.run("predict", *flags, env=support.OPTIMIZED)
    assert (tmp_path / "a").read_text() == (tmp_path / "b").read_text()

    *graphs, empty = map(json.loads, (tmp_path / "a").read_text().splitlines())
    assert empty == {"id": 77, "objects": [], "relations": []}
    for image, (graph, expected) in enumerate(
        zip(graphs, EXPECTED["refined_triples"], strict=True)
    ):
        assert graph["id"] == image
        scores = [relation["score"] for relation in graph["relations"]]
        assert scores == pytest.approx([math.exp(row[5]) for row in expected], rel=1e-4)
        first = graph["relations"][0]
        subject, object_ = (graph["objects"][first[role]] for role in ("subject", "object"))
        assert [subject["name"], first["predicate"]] == expected[0][1:3]
        assert object_["box"] == pytest.approx(BOXES[image, expected[0][3]], abs=1e-6)


def test_the_export_runs_with_tensorflow_alone(export, tmp_path):
    command = [sys.executable, "-c", WITH_TENSORFLOW_ALONE, str(export), EXAMPLES]
    out = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout
    assert json.loads(out) == [rows[0][2] for rows in EXPECTED["refined_triples"]]


def test_the_export_holds_every_weight(folder, export):
    exported = tf.saved_model.load(str(export)).graphs.model_weights
    support.assert_same_arrays(dict(exported), ModelFolder(folder).load().weights)


@pytest.mark.parametrize("images", [0, 1, 9, 33])
def test_the_signature_takes_any_batch_and_keeps_the_first_proposals(serve, images):
    chosen = np.arange(images) % 4
    boxes, features = (np.tile(values[chosen], (1, 2, 1)) for values in (BOXES, FEATURES))
    result = serve(boxes, features, np.full(images, 16))
    assert result["subject_box"].shape == (images, 100, 4)
    for image, triples in zip(chosen, outputs.by_image(result), strict=True):
        assert_recorded(triples, image)


def test_the_signature_ignores_padding_and_refuses_bad_input(serve):
    features = FEATURES.copy()
    features[:, 5:] = np.nan
    padded, cut = (
        serve(BOXES, features, [5, 5, 1, 0]),
        serve(BOXES[:, :5], features[:, :5], [5] * 4),
    )
    assert padded["num_relations"].numpy().tolist() == [*cut["num_relations"][:2], 0, 0]
    np.testing.assert_array_equal(padded["log_prob"][:2], cut["log_prob"][:2])
    assert set(padded["subject_class"][3].numpy()) == {b""}
    assert not serve(BOXES[:, :0], FEATURES[:, :0], [0] * 4)["num_relations"].numpy().any()
    for inputs, message in [
        ((BOXES, features, [8] * 4), "must be finite"),
        ((BOXES, FEATURES, [9] * 4), "num_proposals must be from 0 to N"),
        ((BOXES, FEATURES[:, :7], [7] * 4), "the inputs must be B x N x 4, B x N x 24 and B"),
    ]:
        with pytest.raises(tf.errors.InvalidArgumentError, match=message):
            serve(*inputs)


def test_an_export_for_other_words_with_xla_replaces_the_one_before(folder, export, tmp_path):
    def first_image(words, path):
        (tmp_path / "words").write_text("\n".join(words))
        run = experiment.load(None, str(folder), closed_vocabulary_file=str(tmp_path / "words"))
        saved_model.export(run.trained_model().decoder(), path, jit_compile=True)
        model = served.from_export(path)
        return next(prediction.predict(model, prediction.open_records(model, [EXAMPLES])))[1]

    path = shutil.copytree(export, tmp_path / "export")
    assert_recorded(
        first_image(ModelFolder(folder).vocabularies()["training"].words[::-1], path), 0
    )
    assert b"_XlaMustCompile\x12\x02(\x01" in (path / "saved_model.pb").read_bytes()
    assert b"_XlaMustCompile\x12\x02(\x01" not in (export / "saved_model.pb").read_bytes()
    assert set(np.ravel(first_image(["dog", "on", "car"], path).words)) == {"dog", "on", "car"}


def test_the_test_job_writes_the_originals_csv(folder, tmp_path):
    # Each image is annotated with its 1st and its 60th recorded triple, and all have one id.
    annotated = []
    for boxes, features, rows in zip(BOXES, FEATURES, EXPECTED["refined_triples"], strict=True):
        rows = rows[0], rows[59]
        words = [(row[1], row[2], row[4]) for row in rows]
        truth = records.BoxedTriples(words, *(boxes[[row[end] for row in rows]] for end in (0, 3)))
        annotated.append(records.serialize(5, boxes, features, annotations=truth))
    path = support.write_records(tmp_path / "test", (annotated * 9)[:35])
    (folder / "testing_result_file.csv").write_text("stale")
    support.run("train", f"--model_dir={folder}", "--job=test", f"--testing_input_pattern={path}")
    (result,) = csv.DictReader((folder / "testing_result_file.csv").read_text().splitlines())
    kinds = ["n_example", *(f"{how}recall@{k}" for how in ("", "per_image_") for k in (50, 100))]
    names = {f"metrics/{stage}scene_graph_{kind}" for stage in ("", "initial_") for kind in kinds}
    assert names | {"metrics/accuracy"} <= result.keys() and len(result) == 33
    assert result["metrics/scene_graph_n_example"] == "35.0000"
    assert result["metrics/scene_graph_recall@50"] == "0.5000"
    assert result["metrics/scene_graph_per_image_recall@100"] == "1.0000"


def test_training_goes_on_where_the_original_stopped(tmp_path):
    case = support.PARITY / "trained_words"
    assert "at step 1, with the optimizer's state" in import_case(
        case, tmp_path, "model.ckpt-1.index"
    )
    more = "train_config { max_steps: 4 save_summary_steps: 1 }"
    support.train(experiment.load(None, str(tmp_path), [more]), validate=False, all_devices=False)
    totals = support.summaries(tmp_path / "train")["losses/total"]
    expected = json.loads((case / "expected.json").read_text())["total_after_adam_steps"]
    assert [totals[step] for step in (2, 3, 4)] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize(
    ("case", "override", "message"),
    [
        ("gt_graph", "", "it lacks attribute_detection_head/bias"),
        ("other_options", "detection_options { num_iterations: 1 }", "no use for its entity_det"),
        ("other_options", "hidden_units: 9", r"is \(24, 16\), not \(24, 9\)"),
        ("missing", "", "can't be read as a TensorFlow checkpoint"),
    ],
)
def test_a_checkpoint_of_another_model(tmp_path, case, override, message):
    run = experiment.load(str(CASE / "pipeline.pbtxt"), str(tmp_path), [support.model(override)])
    prefix = str(support.PARITY / case / "model.ckpt-0")
    with pytest.raises(UserError, match=f"{case}/model.ckpt-0: .*{message}"):
        original.read_checkpoint(prefix, run.new_model(), run.pipeline.train_config.optimizer)


def test_bad_input_gets_one_line_and_does_no_damage(folder, export, tmp_path):
    crowded = shutil.copytree(export, tmp_path / "crowded")
    (crowded / "variables/notes.txt").write_text("mine")
    (tmp_path / "graphs").write_text("earlier")
    wide = support.write_records(
        tmp_path / "wide", [records.serialize(0, BOXES[0], np.ones((8, 30)))]
    )
    before = support.contents(tmp_path) | support.contents(folder)
    model, new = f"--model_dir={folder}", f"--model_dir={tmp_path}/new"
    config = f"--pipeline_proto={CASE}/pipeline.pbtxt"
    nothing = '--override=train_reader { caption_graph_reader { input_pattern: "nothing*" } }'
    for arguments, message in [
        (
            ("export", model, f"--export_dir={crowded}"),
            "other than an export of wsgg (variables/notes",
        ),
        (("export", new, f"--export_dir={export}"), "isn't a model folder"),
        (("export", model), "--export_dir is required"),
        (("export", model, config), "doesn't take --pipeline_proto"),
        (
            ("predict", model, f"--input_pattern={wide}", f"--output={tmp_path}/graphs"),
            "wide: record 1",
        ),
        (("predict", f"--input_pattern={wide}", wide), "put glob patterns in quotes"),
        (("train", config, new, nothing), "nothing*: the input pattern matches no file"),
        (("train", config, new, "--override=sead: 1"), 'Did you mean "seed"'),
        (("import_checkpoint", config, model, "--checkpoint=x"), "already holds a model"),
    ]:
        assert message in support.refused(*arguments)
    assert support.contents(tmp_path) | support.contents(folder) == before
    assert not (tmp_path / "new").exists()


@pytest.mark.walkthrough
def test_the_demo_learns_and_draws(tmp_path):
    short = "--override=train_config { max_steps: 500 }"
    out = support.run("demo", short, cwd=tmp_path, env=support.OPTIMIZED)
    assert "synthetic" in out
    before, after = (
        float(line.split()[-1][:-1]) for line in out.splitlines() if " training: " in line
    )
    assert before < 5 and after > 50
    assert len(list(tmp_path.glob("logs/demo-1/pictures/*.png"))) == 6


def test_the_package_lists_its_commands_and_runs_one():
    def run(*arguments):
        command = [sys.executable, "-m", "wsgg", *arguments]
        return subprocess.run(command, capture_output=True, text=True, cwd=support.ROOT)

    commands = {path.stem for path in support.ROOT.glob("wsgg/[a-z]*.py")} - {"api"} | {"demo"}
    assert {line.split()[0] for line in run().stdout.splitlines()[2:]} == commands
    assert run("convert", "--output=a").stderr == "error: --graphs is required\n"
    assert "try predict" in run("predikt").stderr
