"""The training job: what it keeps, how it resumes, and that nothing is lost when it is stopped."""

import dataclasses
import resource
import shutil
import signal

import numpy as np
import pytest

from tests import support
from wsgg.data import records
from wsgg.models import experiment
from wsgg.storage import checkpoints
from wsgg.storage.checkpoints import Checkpoint
from wsgg.storage.folder import ModelFolder
from wsgg.training import jobs
from wsgg.utils.errors import UserError

NOISY = support.FULL, support.DROPOUT


def train(folder, *overrides, validate=False, name="model"):
    run = support.load(folder, *overrides, name=name)
    support.train(run, validate, all_devices=False)
    return run.folder


def steps(count, more=""):
    return f"train_config {{ max_steps: {count} {more} }}"


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished")
    # With 23 images, about one seed in four settles on the wrong groundings.
    more = steps(120, "save_checkpoints_steps: 40 keep_checkpoint_max: 2")
    train(folder, "seed: 2", more, validate=True)
    return folder


@pytest.fixture
def copy(finished, tmp_path):
    shutil.copytree(finished, tmp_path, dirs_exist_ok=True)
    return ModelFolder(tmp_path / "model")


def test_it_learns_and_keeps_the_best_and_the_newest(finished):
    folder = ModelFolder(finished / "model")
    recalls = support.summaries(folder.path / "eval")["metrics/scene_graph_per_image_recall@100"]
    assert list(recalls) == [40, 80, 120]
    assert folder.steps() == [80, 120]
    best = folder.load()
    assert best.recall == pytest.approx(recalls[best.step]) == max(recalls.values())
    assert best.recall > 0.5


def test_tensorboard(finished):
    training, validation = (
        support.summaries(finished / "model" / run) for run in ("train", "eval")
    )
    parts = [tag for tag in training if tag.startswith("losses/") and tag != "losses/total"]
    assert len(parts) == 6
    assert sum(training[tag][7] for tag in parts) == pytest.approx(training["losses/total"][7])
    assert training["learning_rate"][101] == pytest.approx(0.03 * 0.9)
    assert training["examples_per_second"][120] > 0
    assert b"max_steps: 120" in training["config"][0].item()
    assert validation["losses/total"][120] < validation["losses/total"][40]
    assert "metrics/initial_scene_graph_recall@50" in validation
    assert validation["samples/0"][120][2].startswith(b"\x89PNG")


def test_signals_save_first_and_a_kill_loses_only_the_last_steps(tmp_path):
    flags = f"--pipeline_proto={support.write_experiment(tmp_path / 'data')}", "--job=train"
    folder = ModelFolder(tmp_path / "logs/pipeline")

    def start(every):
        endless = steps(10**6, f"save_checkpoints_steps: {every} log_step_count_steps: 20")
        process = support.start("train", *flags, f"--override={endless}", cwd=tmp_path)
        support.wait_for(process, "images/s")
        return process

    reached = 0
    for number in signal.SIGTERM, signal.SIGINT:
        process = start(every=10**6)
        if number == signal.SIGTERM:
            with pytest.raises(UserError, match="another trainer"), folder.training():
                pass
        process.send_signal(number)
        out, _ = support.finish(process, status=128 + number)
        assert folder.latest().step > reached
        reached = folder.latest().step
        assert f"Stopped at step {reached}." in out

    process = start(every=1)  # It then spends most of its time writing checkpoints.
    process.kill()
    support.finish(process, status=-signal.SIGKILL)
    assert folder.latest().step == folder.steps()[-1] >= reached
    last = steps(folder.latest().step + 2, "save_checkpoints_steps: 1000000")
    train(tmp_path, last, name="logs/pipeline")
    assert not list(folder.path.rglob("*.partial-*"))
    unbroken = train(tmp_path, last, name="unbroken")
    support.assert_same_arrays(folder.latest().weights, unbroken.latest().weights)


@pytest.mark.parametrize("damage", ["cut", "flipped", "empty"])
def test_a_damaged_checkpoint_is_reported_and_the_one_before_is_used(copy, caplog, damage):
    path = copy.path / "checkpoints/step-0000120.npz"
    data = bytearray(path.read_bytes())
    data[data.index(copy.latest().weights["cap2sg/entity_head/kernel"].tobytes())] ^= 1
    path.write_bytes({"cut": data[:1000], "flipped": data, "empty": b""}[damage])
    assert copy.resume().step == 80
    assert "step-0000120.npz is damaged" in caplog.text
    assert copy.steps() == [80]


def test_with_every_checkpoint_damaged_it_does_not_start_over(copy, tmp_path):
    for path in [*copy.path.glob("checkpoints/*"), copy.path / "best.npz"]:
        path.write_bytes(b"")
    with pytest.raises(UserError, match="no checkpoint that can be read"):
        train(tmp_path)


def test_a_full_disk_leaves_the_checkpoints(copy):
    before = support.contents(copy.path / "checkpoints")

    def no_large_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (8000, 8000))

    flags = f"--model_dir={copy}", f"--override={steps(121)}", "--job=train"
    line = support.refused("train", *flags, preexec_fn=no_large_files)
    assert "step-0000121.npz: can't be written" in line
    assert support.contents(copy.path / "checkpoints") == before


def test_a_loss_that_is_not_finite_leaves_the_checkpoints(copy, tmp_path):
    before = support.contents(copy.path / "checkpoints")
    rate = "learning_rate_schedule { exponential_decay { initial_learning_rate: 1e30 } }"
    with pytest.raises(UserError, match=r"loss isn't finite at step 122.*step 120 is intact"):
        train(tmp_path, steps(200, rate))
    assert support.contents(copy.path / "checkpoints") == before


def test_the_steps_before_a_bad_record_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr("wsgg.data.text_batches._SAMPLE_SIZE", 1)
    rng = np.random.default_rng(0)
    bad = records.serialize(0, support.random_boxes(rng, 1), np.full(support.WIDTH, np.nan))
    support.write_experiment(tmp_path / "data")
    good = [support.random_record(rng, number) for number in range(99)]
    support.write_records(tmp_path / "data/train.tfrecord", [*good, bad])
    with pytest.raises(UserError, match=r"train.tfrecord: record 100: image/proposal/feature"):
        train(tmp_path, steps(100, "save_checkpoints_steps: 100"))
    folder = ModelFolder(tmp_path / "model")
    assert folder.latest().step == max(support.summaries(folder.path / "train")["losses/total"])


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (support.model("hidden_units: 4"), "another model: it lacks cap2sg/proposal_features"),
        (
            support.model('preprocess_options { vocabulary_file: "data/glove.txt" }'),
            "another model",
        ),
    ],
)
def test_another_model_is_refused_and_nothing_changes(copy, tmp_path, monkeypatch, change, message):
    monkeypatch.chdir(tmp_path)
    before = support.contents(copy.path)
    with pytest.raises(UserError, match=message):
        train(tmp_path, change)
    assert support.contents(copy.path) == before


def test_a_changed_config_is_used_and_reported_and_the_old_one_kept(copy, tmp_path, caplog):
    caplog.set_level("INFO")
    old = copy.config_path.read_text()
    train(
        tmp_path, steps(122, "optimizer { rmsprop {} }"), "eval_config { steps: 3 }", validate=True
    )
    assert "train_config.max_steps: 120 -> 122" in caplog.text
    assert "measuring the best checkpoint again" in caplog.text
    assert support.summaries(copy.path / "eval")["metrics/scene_graph_n_example"][122] == 3
    assert (copy.latest().step, copy.latest().updates) == (122, 2)
    assert (copy.path / "pipeline.earlier-1.pbtxt").read_text() == old


def test_a_default_folder_is_not_shared_by_two_configs_of_one_name(copy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(copy.path, "logs/pipeline")
    with pytest.raises(UserError, match="logs/pipeline: holds a run with another train_reader"):
        experiment.load(support.write_experiment(tmp_path / "other"))


def test_evaluating_on_other_data_does_not_choose_the_best(copy, tmp_path, caplog):
    caplog.set_level("INFO")
    before = support.contents(copy.path)
    other = f'eval_reader {{ caption_graph_reader {{ input_pattern: "{tmp_path}/data/train.*" }} }}'
    jobs.evaluate(experiment.load(None, str(copy), [other]), None)
    assert "23 annotated images" in caplog.text
    assert support.contents(copy.path) == before


def test_which_checkpoint_is_used(tmp_path):
    folder = ModelFolder(tmp_path)
    for step in 1, 2, 3:
        folder.save(Checkpoint(step, {}), keep=0)
    assert folder.load().step == 3
    for step, recall in (1, 0.2), (2, 0.2), (3, 0.1):
        folder.offer_best(dataclasses.replace(folder.load(str(step)), recall=recall))
    assert [folder.load(which).step for which in (None, "best", "latest", "1")] == [2, 2, 3, 1]
    with pytest.raises(UserError, match=r"no checkpoint of step 9, only \[1, 2, 3\]"):
        folder.load("9")


def test_weights_that_are_not_finite_are_never_saved(tmp_path):
    with pytest.raises(UserError, match="a/b isn't finite"):
        checkpoints.write(tmp_path / "x.npz", Checkpoint(1, {"a/b": np.array([np.inf])}))
    assert not list(tmp_path.iterdir())


def test_init_from_starts_with_another_models_weights_and_the_same_command_resumes(tmp_path):
    free = support.model("preprocess_options { bias_mode: BIAS_MODE_TRADITION }")
    support.train(first := support.load(tmp_path, free), validate=False, all_devices=False)
    (tmp_path / "data/vocab.txt").write_text("\n".join(["cat", *support.WORDS[::-1]]))
    still = "learning_rate_schedule { exponential_decay { initial_learning_rate: 1e-12 } }"
    flags = ["--pipeline_proto=data/pipeline.pbtxt", "--model_dir=next", "--init_from=model"]
    flags += ["--job=train", f"--override={free} train_config {{ {still} }}"]
    assert "what it learnt of 8 words" in support.run("train", *flags, cwd=tmp_path)
    second = experiment.load(None, f"{tmp_path}/next")
    old, new = first.folder.latest().weights, second.folder.latest().weights
    for name in "cap2sg/entity_head/kernel", "cap2sg/words/entity_bias":
        expected = np.r_[old[name][0], 0, old[name][:0:-1]] if "bias" in name else old[name]
        np.testing.assert_allclose(new[name], expected, atol=1e-6)
    assert "--init_from isn't used" in support.run("train", *flags, cwd=tmp_path)
