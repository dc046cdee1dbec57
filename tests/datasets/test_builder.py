"""`tfds build` and `tfds.load`, on synthetic files in the true layouts."""

import numpy as np
import pytest
import tensorflow as tf
import tensorflow_datasets as tfds

from tests import forked, layouts, support
from wsgg.data import records
from wsgg.datasets import Wsgg
from wsgg.sources import paper
from wsgg.utils.errors import UserError

NAME = "vg_gt_graph_xu"


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """The folder in which `tfds build` has run."""
    home = tmp_path_factory.mktemp("tfds")
    layouts.write_downloads(home / "downloads", unannotated=2000)
    flags = "--imports=wsgg.datasets", f"--manual_dir={home}/downloads", "--data_dir=tfds"
    result = forked.run(
        "tensorflow_datasets.scripts.cli.main", ["build", f"wsgg/{NAME}", *flags], home
    )
    assert result.returncode == 0, result.stderr
    return home


def read(path):
    """Records are parsed, as each process writes their keys in an order of its own."""
    if ".tfrecord-" not in path.name:
        return path.read_bytes()
    serialized = tf.data.TFRecordDataset(str(path)).as_numpy_iterator()
    return [tf.train.Example.FromString(each) for each in serialized]


def test_tfds_build_writes_the_files_that_prepare_does(home):
    flags = f"--dataset={NAME}", f"--manual_dir={home}/downloads", "--output_dir=prepared"
    support.run("prepare", *flags, cwd=home)
    built, prepared = (
        {path.name: read(path) for path in (home / folder).iterdir()}
        for folder in (f"tfds/wsgg/{NAME}/1.0.0", "prepared")
    )
    assert NAME.encode() in built.pop("dataset_info.json") and prepared.pop("dataset_info.json")
    assert built == prepared
    assert {"pipeline.pbtxt", "vocab.txt", "wsgg-train.tfrecord-00000-of-00001"} <= built.keys()


def test_tfds_load_reads_what_was_built(home):
    splits, info = tfds.load(f"wsgg/{NAME}", data_dir=home / "tfds", download=False, with_info=True)
    examples = {name: list(tfds.as_numpy(split)) for name, split in splits.items()}
    assert all(len(examples[name]) == info.splits[name].num_examples > 0 for name in examples)
    ids = sorted(each[records.ID] for split in examples.values() for each in split)
    assert ids == sorted(set(layouts.GENOME_IDS) - {layouts.EMPTY_ID, layouts.FEATURELESS_ID})
    first = examples["test"][0]
    stored = np.load(home / "downloads/vg_frcnn_proposals/6/116.npz")["proposal_features"][:20]
    np.testing.assert_array_equal(first[records.FEATURE], stored.astype(np.float32).ravel())
    assert first[records.PREDICATE].tolist() == [b"on", b"near"]


@support.needs_spacy
def test_tfds_load_builds_a_data_set_of_captions(home):
    assert list(Wsgg.builder_configs) == paper.NAMES
    options = {"download_config": tfds.download.DownloadConfig(manual_dir=home / "downloads")}
    train = tfds.load(
        "wsgg/coco_cap_graph_zareian",
        split="train",
        data_dir=home / "tfds",
        download_and_prepare_kwargs=options,
    )
    examples = list(tfds.as_numpy(train))
    assert [each[records.ID] for each in examples] == [101, 102, 7, 8]
    # Unmended, as in the paper, "the dog is near a hat" has no relation.
    assert examples[0][records.N_EDGE].tolist() == [1, 0, 1] * 2


@pytest.mark.parametrize(
    ("options", "file_format", "message"),
    [
        ({"max_examples_per_split": 2}, None, "don't take the option max_examples_per_split"),
        ({}, "array_record", "only as TFRecords"),
        ({}, None, r"has no metadata/VG/stanford/split_stanford\.pkl"),
    ],
)
def test_a_refused_build_leaves_no_data_set(tmp_path, options, file_format, message):
    (tmp_path / "other.txt").touch()
    builder = Wsgg(config=NAME, data_dir=tmp_path / "tfds", file_format=file_format)
    given = tfds.download.DownloadConfig(manual_dir=tmp_path, **options)
    with pytest.raises(UserError, match=message):
        builder.download_and_prepare(download_config=given)
    assert not list(tmp_path.glob(f"tfds/wsgg/{NAME}/*"))
