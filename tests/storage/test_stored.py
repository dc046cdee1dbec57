"""What users stored with a release must open in every later one. Never rewrite data/stored/."""

import json
import shutil

import numpy as np
import pytest

from tests import support
from wsgg import config
from wsgg.data import graph_lines, vocabulary
from wsgg.inference import prediction, writing
from wsgg.models import experiment
from wsgg.serving import saved_model
from wsgg.storage import checkpoints
from wsgg.training import jobs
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
    folder = saved_model.from_folder(experiment.load(None, str(stored / "model")), "best")
    expected = best_relations(stored / "graphs.jsonl")
    expected = [row | {"score": pytest.approx(row["score"], 1e-4)} for row in expected]
    for model in folder, saved_model.from_export(stored / "export"):
        reader = prediction.open_records(model, [str(CASE / "examples.tfrecord")])
        writing.write(prediction.of_records(model, reader, {}, []), tmp_path / "graphs")
        assert best_relations(tmp_path / "graphs") == expected


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_training_goes_on(stored, tmp_path):
    shutil.copytree(stored / "model", tmp_path, dirs_exist_ok=True)
    more = "train_config { max_steps: 4 }"
    run = experiment.load(str(CASE / "pipeline.pbtxt"), str(tmp_path), [more])
    jobs.train(run, validate=False, all_devices=False)
    expected = json.loads((CASE / "expected.json").read_text())["total_after_adam_steps"][2]
    assert support.summaries(tmp_path / "train")["losses/total"][4] == pytest.approx(expected, 1e-4)


def test_a_later_format_is_refused(tmp_path):
    np.savez(tmp_path / "later.npz", format=checkpoints.FORMAT + 1)
    with pytest.raises(UserError, match="from a later wsgg"):
        checkpoints.read(tmp_path / "later.npz")


def test_a_prepared_folder_an_improved_model_a_glat_and_their_fused_export(tmp_path):
    stored = support.ROOT / "tests/data/stored/improved-1"
    pipeline = config.load(stored / "data/pipeline.pbtxt")
    assert vocabulary.load(config.model_options(pipeline).preprocess_options).closed.id("riding")
    fusion = experiment.load_decoding(str(stored / "glat"))
    folder = saved_model.from_folder(experiment.load(None, str(stored / "model")), None, fusion)
    expected = best_relations(stored / "graphs.jsonl")
    expected = [row | {"score": pytest.approx(row["score"], 1e-4)} for row in expected]
    for model in folder, saved_model.from_export(stored / "export"):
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
    assert run.vocabularies.closed.roles == prepared.closed.roles != {}
    patterns = config.serving_reader(pipeline).input_pattern
    for model in saved_model.from_folder(run, None), saved_model.from_export(stored / "export"):
        for task in "sgdet", "predcls":
            ((_, found),) = prediction.predict(
                model, prediction.open_records(model, patterns, task)
            )
            (expected,) = graph_lines.read(stored / f"{task}.jsonl")
            assert found.words == expected.boxed_triples().words
