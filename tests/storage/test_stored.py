"""What users stored with a release must open in every later one. Never rewrite data/stored/."""

import json
import shutil

import numpy as np
import pytest

import wsgg
from tests import support
from wsgg import config
from wsgg.data import graph_lines, vocabulary
from wsgg.inference import prediction, served, writing
from wsgg.models import experiment
from wsgg.storage import checkpoints, migrations
from wsgg.utils.errors import UserError

STORED = sorted(support.ROOT.glob("tests/data/stored/format-*"))
CASE = support.PARITY / "trained_words"


def best_relations(path):
    graphs = [json.loads(line) for line in path.read_text().splitlines()]
    best = (relation for graph in graphs for relation in graph["relations"][:10])
    return [
        {key: each[key] for key in ("subject", "predicate", "object", "score")} for each in best
    ]


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_folders_and_exports_predict_what_they_did(stored, tmp_path):
    folder = support.serve(experiment.load(None, str(stored / "model")), which="best")
    expected = best_relations(stored / "graphs.jsonl")
    expected = [row | {"score": pytest.approx(row["score"], 1e-4)} for row in expected]
    for model in folder, served.from_export(stored / "export"):
        reader = prediction.open_records(model, [str(CASE / "examples.tfrecord")])
        writing.write(prediction.of_records(model, reader, {}, []), tmp_path / "graphs")
        assert best_relations(tmp_path / "graphs") == expected


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_training_goes_on(stored, tmp_path):
    shutil.copytree(stored / "model", tmp_path, dirs_exist_ok=True)
    more = "train_config { max_steps: 4 }"
    run = experiment.load(str(CASE / "pipeline.pbtxt"), str(tmp_path), [more])
    support.train(run, validate=False, all_devices=False)
    expected = json.loads((CASE / "expected.json").read_text())["total_after_adam_steps"][2]
    assert support.summaries(tmp_path / "train")["losses/total"][4] == pytest.approx(expected, 1e-4)


def test_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "later.npz", format=migrations.FORMAT + 1)
    with pytest.raises(UserError, match="from a later wsgg"):
        checkpoints.read(tmp_path / "later.npz")


def test_a_prepared_folder_an_improved_model_a_glat_and_their_fused_export(tmp_path):
    stored = support.ROOT / "tests/data/stored/improved-1"
    pipeline = config.load(stored / "data/pipeline.pbtxt")
    assert vocabulary.load(config.model_options(pipeline).preprocess_options)["closed"].id("riding")
    fusion = experiment.load_decoding(str(stored / "glat"))
    folder = support.serve(experiment.load(None, str(stored / "model")), fusion)
    expected = best_relations(stored / "graphs.jsonl")
    expected = [row | {"score": pytest.approx(row["score"], 1e-4)} for row in expected]
    for model in folder, served.from_export(stored / "export"):
        reader = prediction.open_records(
            model, config.reader(pipeline, "train_reader").input_pattern
        )
        writing.write(prediction.of_records(model, reader, {}, []), tmp_path / "graphs")
        assert best_relations(tmp_path / "graphs") == expected


def test_a_model_with_roles_and_more_pairs_and_its_export_in_every_task():
    stored = support.ROOT / "tests/data/stored/roles-1"
    pipeline = config.load(stored / "data/pipeline.pbtxt")
    run = experiment.load(None, str(stored / "model"))
    prepared = vocabulary.load(config.model_options(pipeline).preprocess_options)
    assert run.words["closed"].roles == prepared["closed"].roles != {}
    patterns = config.serving_reader(pipeline).input_pattern
    for model in support.serve(run), served.from_export(stored / "export"):
        for task in "sgdet", "predcls":
            ((_, found),) = prediction.predict(
                model, prediction.open_records(model, patterns, task)
            )
            (expected,) = graph_lines.read(stored / f"{task}.jsonl")
            assert found.words == expected.boxed_triples().words


@pytest.mark.parametrize("name", ["labels-1", "labels-2"])
def test_a_model_that_reads_labels_its_export_and_its_keras_file(name):
    stored = support.ROOT / "tests/data/stored" / name
    run = experiment.load(None, str(stored / "model"))
    patterns = config.serving_reader(run.pipeline).input_pattern
    for path in stored.glob("*.keras"):
        support.assert_same_arrays(
            wsgg.load_keras(path).named_weights(), run.folder.latest().weights
        )
    for model in support.serve(run), served.from_export(stored / "export"):
        for task in "sgdet", "sgcls":
            ((_, found),) = prediction.predict(
                model, prediction.open_records(model, patterns, task)
            )
            (expected,) = graph_lines.read(stored / f"{task}.jsonl")
            assert found.words == expected.boxed_triples().words
            scores = [relation["score"] for relation in expected.relations]
            assert np.exp(found.log_prob) == pytest.approx(scores, 1e-4)


def test_a_folder_of_format_1_keeps_its_labels_and_its_optimizer_when_it_trains_on(tmp_path):
    stored = support.ROOT / "tests/data/stored/improved-1"
    shutil.copytree(stored, tmp_path, dirs_exist_ok=True)
    run = experiment.load(None, str(tmp_path / "model"), ["train_config { max_steps: 21 }"])
    before = run.trained_model().label_lookup(["man", "never seen"])
    support.train(run, validate=False, all_devices=False)
    assert (run.folder.latest().format, run.folder.latest().updates) == (2, 21)
    after = (
        experiment.load(None, str(run.folder)).trained_model().label_lookup(["man", "never seen"])
    )
    assert after.numpy().tolist() == before.numpy().tolist() and after.numpy().all()


def test_format_2_names_the_papers_weights_and_glats_as_it_did():
    for name in "cap2sg", "glat":
        run = experiment.load(None, str(support.ROOT / "tests/data/stored/paths-2" / name))
        support.assert_same_arrays(run.trained_model().named_weights(), run.folder.load().weights)


def test_an_open_vocabulary_models_prepared_folder_its_export_and_the_model_inside_that():
    stored = support.ROOT / "tests/data/stored/open-2"
    pipeline = config.load(stored / "data/pipeline.pbtxt")
    run = experiment.load(None, str(stored / "export/assets.extra/model"))
    prepared = type(run.trained_model()).set_up(pipeline)
    assert prepared["closed"].words == run.words["closed"].words
    expected = best_relations(stored / "graphs.jsonl")
    for model in support.serve(run), served.from_export(stored / "export"):
        reader = prediction.open_records(model, config.serving_reader(pipeline).input_pattern)
        ((_, found),) = prediction.predict(model, reader)
        assert found.words[0] == found.readable.words[0] == ("man", "grooming", "horse")
        scores = [relation["score"] for relation in expected]
        assert np.exp(found.log_prob[:10]) == pytest.approx(scores, 1e-4)
