"""Every kind of stored thing on other file systems: TensorFlow's in memory, and one of epath's."""

import gzip
import json
import uuid

import fsspec
import pytest
from fsspec.implementations.memory import MemoryFileSystem

import wsgg
from tests import support
from wsgg import config
from wsgg.inference import prediction, served, writing
from wsgg.models import experiment
from wsgg.serving import saved_model
from wsgg.training import jobs
from wsgg.utils import files, remote
from wsgg.utils.errors import UserError


class Bucket(MemoryFileSystem):
    """In memory, under a scheme that etils.epath hands to fsspec."""

    protocol = "s3"

    @classmethod
    def _strip_protocol(cls, path):
        return "/" + str(path).removeprefix("s3://").strip("/")


@pytest.fixture(params=["ram", "s3"])
def root(request, monkeypatch):
    # As EPATH_USE_TF=false does, which epath reads only once.
    monkeypatch.setattr("etils.epath.gpath._is_tf_installed", lambda: False)
    fsspec.register_implementation("s3", Bucket, clobber=True)
    return remote.as_path(f"{request.param}://{uuid.uuid4().hex}")


def names(folder):
    return sorted(str(path).removeprefix(f"{folder}/") for path in remote.files_under(folder))


def test_from_records_to_predictions_with_nothing_on_disk(root, tmp_path, monkeypatch):
    support.write_experiment(tmp_path / "data")
    path = tmp_path / "data/val.tfrecord"
    path.write_bytes(gzip.compress(path.read_bytes()))
    remote.copy(tmp_path / "data", root / "data")
    files.write_text(root / "top.pbtxt", 'include: "data/pipeline.pbtxt" data_dir: "data"')
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")

    for steps in 3, 6:
        more = f"train_config {{ max_steps: {steps} keep_checkpoint_max: 2 }}"
        run = experiment.load(f"{root}/top.pbtxt", f"{root}/model", [more])
        support.train(run, validate=steps == 6, all_devices=False)
    on_disk = support.load(tmp_path)
    support.train(on_disk, validate=False, all_devices=False)
    support.assert_same_arrays(run.folder.latest().weights, on_disk.folder.latest().weights)
    assert [name for name in names(root / "model") if "tfevents" not in name] == [
        *("best.npz", "checkpoints/step-0000004.npz", "checkpoints/step-0000006.npz"),
        *("pipeline.earlier-1.pbtxt", "pipeline.pbtxt", "vocabularies.npz"),
    ]
    remote.copy(root / "model/train", tmp_path / "events")
    assert list(support.summaries(tmp_path / "events")["losses/total"]) == [1, 2, 3, 4, 5, 6]

    model = wsgg.load_keras(f"{root}/model")
    saved_model.export(model.decoder(), root / "export", jit_compile=False)
    saved_model.check_replaceable(root / "export")
    exported = served.from_export(root / "export")
    reader = prediction.open_records(exported, [f"{root}/data/val.*"])
    writing.write(prediction.of_records(exported, reader, {}, []), root / "graphs.jsonl")
    graphs = list(map(json.loads, files.read_lines(root / "graphs.jsonl", "graphs")))
    assert [graph["id"] for graph in graphs if graph["relations"]] != [] and len(graphs) == 11
    with pytest.raises(UserError, match="holds something other than an export"):
        saved_model.check_replaceable(root / "model")
    with pytest.raises(UserError, match="is one of the input files"):
        jobs.test(run, None, "best.npz")
    assert not list((tmp_path / "empty").iterdir())


def test_a_folder_is_replaced_whole_and_kept_if_writing_fails(root):
    def write(*paths, fails=False):
        with files.atomic_folder(root / "out", "key") as partial:
            for path in paths:
                files.write_text(partial / path, path)
            if fails:
                raise KeyboardInterrupt

    write("key", "deep/a", "b")
    with pytest.raises(KeyboardInterrupt):
        write("key", "c", fails=True)
    assert names(root / "out") == ["b", "deep/a", "key"]
    write("key", "deep/d")
    assert names(root / "out") == ["deep/d", "key"]


def test_what_is_missing_is_named(root):
    with pytest.raises(UserError, match=f"{root}/x.pbtxt: can't read the config"):
        config.load(f"{root}/x.pbtxt")
    with pytest.raises(UserError, match=f"{root}/x: isn't a model folder"):
        wsgg.load(f"{root}/x")
    with pytest.raises(UserError, match="matches no file"):
        files.match([f"{root}/x-*"])


def test_a_remote_name_never_becomes_a_local_folder(tmp_path):
    assert "neither TensorFlow nor" in support.refused(
        "train", "--model_dir=nothing://a", cwd=tmp_path
    )
    flags = "--images=ram://photos", "--output_dir=out"
    assert "--images must be on a local" in support.refused("extract", *flags, cwd=tmp_path)
    assert not list(tmp_path.iterdir())
