"""The paper's data sets and its 24 experiments, on synthetic files in the true layouts."""

import shutil

import numpy as np
import pytest
import tensorflow as tf

from tests import layouts, support
from wsgg import config, results
from wsgg.data.reader import RecordReader
from wsgg.datasets import Wsgg
from wsgg.models import experiment
from wsgg.parsing.parser import Parser
from wsgg.sources import downloads, paper
from wsgg.utils.errors import UserError

pytestmark = support.needs_spacy
CONFIGS = support.ROOT / "configs/paper"
NAMES = [f"{dataset}_{variant}" for dataset in paper.NAMES for variant in results.VARIANTS]


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    home = tmp_path_factory.mktemp("paper")
    layouts.write_downloads(home / "downloads")
    for name in paper.NAMES:
        if name == "coco_cap_graph_xu":
            flags = f"--dataset={name}", f"--output_dir=data/{name}", "--validation_images=3"
            support.run("prepare", *flags, cwd=home)
            continue
        given = home / "downloads", Parser(mended=False)
        Wsgg.builder_configs[name].build(*given, validation_images=3).run(home / "data" / name)
    return home


def read(home, dataset, name):
    pipeline = config.load(home / "data" / dataset / "pipeline.pbtxt")
    reader = RecordReader(config.reader(pipeline, name), name)
    return list(reader)


@pytest.mark.parametrize("dataset", ["vg_gt_graph_zareian", "vg_gt_graph_xu", "vg_cap_graph_xu"])
def test_visual_genomes_splits_are_the_originals(home, dataset):
    ids = np.array(layouts.GENOME_IDS[:15])
    np.random.seed(286)
    np.random.shuffle(ids)
    unusable = layouts.EMPTY_ID, layouts.FEATURELESS_ID
    for name, part in zip(config.READERS, [ids[3:], ids[:3], layouts.GENOME_IDS[15:]], strict=True):
        assert [r.id() for r in read(home, dataset, name)] == [n for n in part if n not in unusable]
    report = (home / "data" / dataset / "report.txt").read_text()
    assert "Dropped 1: no annotated entities" in report and "Dropped 1: no feature file" in report


def test_each_setting_has_its_supervision_and_the_same_annotations(home):
    graphs, captions = (read(home, f"vg_{s}_graph_xu", "train_reader")[0] for s in ("gt", "cap"))
    assert graphs.text_graphs() == [(["man", "horse", "man"], [(0, "on", 1), (0, "near", 2)])]
    # Unmended, "the dog is near a hat" has no relation.
    assert captions.text_graphs()[:2] == [
        (["man", "horse:red"], [(0, "riding", 1)]),
        (["dog", "hat"], []),
    ]
    for record in graphs, captions:
        assert record.text("image/extractor") == "faster-rcnn"
        assert len(record.proposals(1536, 99)[0]) == 20
        assert record.annotations().words == [("man", "on", "horse"), ("man", "near", "man")]
        np.testing.assert_allclose(record.annotations().subject_boxes[0], [0.2, 0.1, 0.6, 0.5])


def test_coco_leaves_out_test_images_and_has_its_own_features(home):
    records = read(home, "coco_cap_graph_xu", "train_reader")
    assert [record.id() for record in records] == [101, 102, 7, 8]
    assert [len(record.text_graphs()) for record in records] == [6] * 4
    assert records[0].text_graphs()[1] == (["dog", "hat"], [])
    stored = np.load(home / "downloads/coco_frcnn_proposals/1/000000000101.npz")
    np.testing.assert_array_equal(records[0].proposals(1536, 99)[0], stored["proposals"][:20])
    assert len(read(home, "coco_cap_graph_xu", "test_reader")) == 5


def test_missing_metadata_says_where_it_is(tmp_path):
    with pytest.raises(UserError, match=r"has no metadata/VG/hanwang/split\.pkl.*vspnet"):
        paper.Dataset("vg_gt_graph_zareian", downloads.Downloads(tmp_path))


def test_there_are_24_configs_and_the_full_ones_are_what_prepare_writes(home, monkeypatch):
    monkeypatch.chdir(home)
    assert sorted(path.stem for path in CONFIGS.iterdir()) == sorted(NAMES)
    assert list(results.PUBLISHED) == paper.NAMES
    for name in paper.NAMES:
        written = config.load(f"data/{name}/pipeline.pbtxt")
        assert not config.differences(written, config.load(CONFIGS / f"{name}_sequential.pbtxt"))


@pytest.mark.parametrize("name", [name for name in NAMES if "_xu_" in name])
def test_each_experiment_trains(home, monkeypatch, tmp_path, name):
    monkeypatch.chdir(home)
    twins = [
        config.load(CONFIGS / f"{name.replace('_xu_', split)}.pbtxt")
        for split in ("_xu_", "_zareian_")
    ]
    assert config.to_text(twins[0]).replace("_xu", "_zareian") == config.to_text(twins[1])
    short = "train_config { max_steps: 3 } train_reader { caption_graph_reader { batch_size: 2 } }"
    run = experiment.load(str(CONFIGS / f"{name}.pbtxt"), str(tmp_path), [short])
    tf.config.run_functions_eagerly(True)  # So many compilations would take minutes.
    try:
        support.train(run, validate=False, all_devices=False)
    finally:
        tf.config.run_functions_eagerly(False)
    checkpoint, model = run.folder.latest(), config.model_options(run.pipeline)
    assert checkpoint.step == 3 and any(slot.any() for slot in checkpoint.optimizer.values())
    level = results.VARIANTS.index(name.rpartition("_")[2])
    assert model.HasField("linguistic_options") == (level >= 1)
    assert model.detection_options.num_iterations == (4 if level >= 2 else 1)
    assert model.HasField("common_sense_options") == (level == 3)
    shutil.rmtree(tmp_path)


def test_a_test_result_is_printed_beside_the_published_one(home):
    name = "vg_gt_graph_xu_basic"
    config_flag = f"--pipeline_proto={CONFIGS / name}.pbtxt"
    support.run(
        "train", config_flag, "--job=train", "--override=train_config{max_steps:2}", cwd=home
    )
    out = support.run("train", f"--model_dir=logs/{name}", "--job=test", cwd=home)
    recall = out.split("R@100 ")[1].split(" (")[0].replace("%", "")
    lines = support.run("results", cwd=home).splitlines()
    assert len(lines) == 25
    assert lines[5].split() == f"{name} 3.82 / 4.96 {recall} on 5 images".split()
