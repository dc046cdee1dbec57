"""Several devices and several worker processes, for real, on CPUs."""

import json
import shutil
import signal
import subprocess
import sys

import numpy as np
import pytest

from tests import support
from wsgg.storage.folder import ModelFolder
from wsgg.training import cluster
from wsgg.training.loop import Trainer
from wsgg.utils.errors import UserError

# Batches of 5 divide unevenly. Adagrad doesn't blow up rounding noise as Adam does, and unlike
# Adam it shows a gradient of the wrong scale. Some of the gradients are over the clipping norm.
SETTINGS = [support.FULL, "train_config { optimizer { adagrad {} } max_gradient_norm: 0.5 }"]
ENDLESS = "train_config { max_steps: 1000000 log_step_count_steps: 10 save_checkpoints_steps: 7 }"

_HOLD_LOOPBACK_UP = """
import fcntl, socket, struct, sys
fcntl.ioctl(socket.socket(), 0x8914, struct.pack("16sH14x", b"lo", 1))  # SIOCSIFFLAGS, IFF_UP
print(flush=True)
sys.stdin.read()
"""


@pytest.fixture(scope="module")
def alone(tmp_path_factory):
    run = support.load(tmp_path_factory.mktemp("alone"), *SETTINGS)
    support.train(run, all_devices=False)
    return run.folder


@pytest.fixture
def workers(tmp_path):
    """Starts a cluster in a network namespace of its own: TensorFlow listens on every interface."""
    if not shutil.which("unshare"):
        pytest.skip("needs Linux's network namespaces")
    command = ["unshare", "--map-root-user", "--net", sys.executable, "-c", _HOLD_LOOPBACK_UP]
    started = []
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this user can't make a network namespace")
        prefix = ["nsenter", f"--target={holder.pid}", "--user", "--net", "--preserve-credentials"]
        pipeline = support.write_experiment(tmp_path / "data")

        def start(tasks, *overrides):
            """`tasks` maps (type, index) to the name of its model folder."""
            hosts = {}
            for port, (kind, _) in enumerate(tasks, 20000 + len(started)):
                hosts.setdefault(kind, []).append(f"127.0.0.1:{port}")
            for (kind, index), name in tasks.items():
                task = json.dumps({"cluster": hosts, "task": {"type": kind, "index": index}})
                flags = [f"--pipeline_proto={pipeline}", f"--model_dir={tmp_path / name}"]
                flags += [f"--override={text}" for text in overrides]
                started.append(
                    support.start("train", *flags, prefix=prefix, env={"TF_CONFIG": task})
                )
            return started[-len(tasks) :]

        yield start
        for process in started:
            process.kill()
            process.communicate()


def assert_same_run(folder, expected):
    support.assert_same_arrays(folder.latest().weights, expected.latest().weights, 2e-5)
    ours, theirs = (support.summaries(run.path / "train") for run in (folder, expected))
    for tag in theirs:
        if tag.startswith("losses/"):
            support.assert_same_arrays(ours[tag], theirs[tag], 2e-5)
    counts = support.summaries(folder.path / "eval")["metrics/scene_graph_n_example"]
    assert set(map(float, counts.values())) == {11}


@pytest.mark.walkthrough
def test_two_workers_and_an_evaluator_train_like_one_device(alone, workers, tmp_path):
    tasks = {("chief", 0): "model", ("worker", 0): "elsewhere", ("evaluator", 0): "model"}
    chief, _, evaluator = (support.finish(task)[0] for task in workers(tasks, *SETTINGS))
    assert_same_run(ModelFolder(tmp_path / "model"), alone)
    assert not (tmp_path / "elsewhere").exists()
    assert "validation" not in chief and "step 6: validation" in evaluator
    assert ModelFolder(tmp_path / "model").best()


@pytest.mark.walkthrough
def test_a_cluster_survives_a_killed_worker_and_stops_together(workers, tmp_path):
    tasks = {("worker", 0): "model", ("worker", 1): "elsewhere"}
    folder = ModelFolder(tmp_path / "model")
    chief, other = workers(tasks, ENDLESS, "eval_config { throttle_secs: 1000 }")
    support.wait_for(chief, "step 30/")
    other.kill()
    assert "start all workers again" in support.finish(chief, status=1)[1]

    saved = folder.latest().step
    assert saved >= 28
    chief, other = workers(tasks, ENDLESS, "train_config { save_checkpoints_steps: 1000000 }")
    support.wait_for(other, f"step {saved + 1}/")  # It has no folder: the chief told it the step.
    other.send_signal(signal.SIGTERM)
    for process in other, chief:
        support.finish(process, status=128 + signal.SIGTERM)
    assert folder.latest().step > saved

    steps = f"train_config {{ max_steps: {folder.latest().step} save_checkpoints_steps: 1000000 }}"
    unbroken = support.load(tmp_path, steps, name="unbroken")
    support.train(unbroken, validate=False, all_devices=False)
    weights, expected = folder.latest().weights, unbroken.folder.latest().weights
    for found in weights, expected:
        del found[
            "cap2sg/attention_head/bias"
        ]  # The softmax cancels it, and Adam steps on the noise.
    support.assert_same_arrays(weights, expected, 1e-3)


def test_replicas_draw_different_masks(tmp_path):
    run = support.load(tmp_path, support.model("dropout_keep_prob: 0.5"))
    two, one = (Trainer(run, cluster.join(every)) for every in (True, False))
    batch, _ = next(two.batches(range(1)))
    # Both replicas get the same images, so with the same masks they would get the same loss.
    together = two.step([batch, batch], 0, 0, False).losses["total"]
    first, second = (one.step.gradients(batch, 0, replica)[0]["total"] for replica in (0, 1))
    assert abs(first - second) > 1e-3
    np.testing.assert_allclose(together, (first + second) / 2, rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '{"cluster": {"ps": ["a:1"], "chief": ["b:1"]}, "task": {"type": "chief"}}',
            "parameter servers.*one worker per machine",
        ),
        ('{"cluster": {"master": ["a:1"]}, "task": {"type": "master"}}', "'master'"),
        (
            '{"cluster": {"worker": ["a:1"]}, "task": {"type": "worker", "index": 1}}',
            "no worker of index 1",
        ),
        ('{"cluster": {"worker": "a:1"}, "task": {"type": "worker"}}', "list of hosts"),
        ("{'cluster': 1}", "can't be read"),
    ],
)
def test_bad_tf_config(monkeypatch, text, message):
    monkeypatch.setenv("TF_CONFIG", text)
    with pytest.raises(UserError, match=message):
        cluster.read_task()
