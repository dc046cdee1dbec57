"""Times the commands that users run, in units: see docs/performance.md.

python -m tools.benchmark CONFIG [--override=TEXT] [--steps=2000] [--test_images=30000]
"""

import argparse
import itertools
import math
import pathlib
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

import tensorflow as tf

from wsgg import config
from wsgg.data.reader import RecordReader
from wsgg.data.records import Record
from wsgg.models import experiment
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.utils import runtime

# A child's own ru_maxrss would start from this process's size.
_WITH_PEAK_MEMORY = """
import atexit, runpy, sys
atexit.register(lambda: print(open("/proc/self/status").read()))
runpy.run_module(sys.argv.pop(1), run_name="__main__", alter_sys=True)
"""


class Run(NamedTuple):
    """What a command printed, and what it took."""

    seconds: float
    lines: list[tuple[float, str]]  # with the seconds at which each came
    gigabytes: float


def median_seconds(calls: Sequence[Callable[[], object]]) -> float:
    """The median time of some calls."""
    times = []
    for call in calls:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def unit() -> float:
    """The seconds that one float32 product of 640 x 1536 by 1536 x 2400 takes."""
    left, right = tf.random.normal([640, 1536]), tf.random.normal([1536, 2400])
    return median_seconds([lambda: tf.matmul(left, right)[0, 0].numpy()] * 30)


def command(name: str, *flags: str) -> Run:
    """Runs one of wsgg's commands in a process of its own."""
    arguments = [sys.executable, "-c", _WITH_PEAK_MEMORY, f"wsgg.{name}", *flags]
    start = time.perf_counter()
    with subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True) as process:
        lines = [(time.perf_counter() - start, line) for line in process.stdout or ()]
    if process.returncode:
        sys.exit(f"wsgg.{name} failed")
    peak = next(int(line.split()[1]) for _, line in lines if line.startswith("VmHWM"))
    return Run(time.perf_counter() - start, lines, peak * 1024 / 1e9)


def report(work: str, seconds: float, note: str = "") -> None:
    """Prints a time, in units too."""
    one = unit()
    print(
        f"{work:<34}{seconds / one:8.3f} units{1e3 * seconds:9.2f} ms",
        f"(unit {1e3 * one:.2f} ms)  {note}",
        flush=True,
    )


def time_training(pipeline: Pipeline, scratch: pathlib.Path, steps: int) -> None:
    """Trains for so many steps, into the folder `scratch`."""
    options = pipeline.train_config
    options.max_steps = options.save_checkpoints_steps = steps
    options.log_step_count_steps = max(1, steps // 10)
    (scratch / "pipeline.pbtxt").write_text(config.to_text(pipeline))
    flags = f"--pipeline_proto={scratch}/pipeline.pbtxt", f"--model_dir={scratch}/model"
    run = command("train", *flags)
    marks = [(at, int(m[1])) for at, line in run.lines if (m := re.match(r"step (\d+)/", line))]
    spans = [(b - a) / (to - from_) for (a, from_), (b, to) in itertools.pairwise(marks)]
    (first, _), (last, _) = marks[0], marks[-1]
    report("training step, reading included", statistics.median(spans), "median of tenths")
    note = f"first step after {first:.1f} s, peak {run.gigabytes:.2f} GB"
    report("  with later compilations", (last - first) / (steps - 1), note)


def time_reading(scratch: pathlib.Path, steps: int) -> None:
    """The training batches alone, with nothing to consume them."""
    feed = experiment.load(None, str(scratch / "model")).new_model().feed(replicas=1)
    batches = feed.batches(range(steps + 1), range(1))
    next(batches)
    start = time.perf_counter()
    count = sum(1 for _ in batches)
    report("  reading a batch, alone", (time.perf_counter() - start) / count)


def time_inference(reader: RecordReader, scratch: pathlib.Path, images: int) -> None:
    """Times the test job and predict on few images and on many, which takes start-up out."""
    copies = max(2, math.ceil(images / len(reader)))
    for copy in range(copies):
        for number, path in enumerate(reader.files.paths):
            (scratch / f"records-{copy}-{number}").symlink_to(path)
    folder = f"--model_dir={scratch}/model"
    for work, flags in {
        "--job=test, per image": ("train", folder, "--job=test", "--testing_input_pattern="),
        "predict, per image": ("predict", folder, f"--output={scratch}/out", "--input_pattern="),
    }.items():
        few, many = (
            command(*flags[:-1], f"{flags[-1]}{scratch}/records-{which}-*") for which in "0*"
        )
        note = (
            f"{copies * len(reader)} images in {many.seconds:.1f} s, peak {many.gigabytes:.2f} GB"
        )
        report(work, (many.seconds - few.seconds) / ((copies - 1) * len(reader)), note)


def time_saved_model(reader: RecordReader, scratch: pathlib.Path) -> None:
    """Exports the model, and calls it on one image at a time."""
    command("export", f"--model_dir={scratch}/model", f"--export_dir={scratch}/export")
    serve = tf.saved_model.load(str(scratch / "export")).signatures["serving_default"]

    def call(record: Record) -> Callable[[], object]:
        boxes, features, *_ = reader.proposals(record)
        inputs = {
            "proposal_boxes": tf.constant(boxes[None]),
            "proposal_features": tf.constant(features[None]),
            "num_proposals": tf.constant([len(boxes)]),
        }
        if "proposal_labels" in serve.structured_input_signature[1]:
            labels, scores = record.detections() or ([], [])
            inputs["proposal_labels"] = tf.constant([labels[: len(boxes)]])
            inputs["proposal_scores"] = tf.constant([list(scores[: len(boxes)])])
        return lambda: serve(**inputs)["log_prob"].numpy()

    calls = [call(record) for record in itertools.islice(reader, 200)]
    note = f"first call {median_seconds(calls[:1]):.1f} s"
    report("one image through the SavedModel", median_seconds(calls), note)


def main() -> None:
    """Runs the tool with its arguments."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("config")
    parser.add_argument("--override", action="append", default=[])
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--test_images", type=int, default=30_000)
    args = parser.parse_args()
    runtime.configure()
    pipeline = config.override(config.load(args.config), args.override)
    reader = RecordReader(config.reader(pipeline, "test_reader"), "test_reader")
    with tempfile.TemporaryDirectory() as name:
        time_training(pipeline, pathlib.Path(name), args.steps)
        time_reading(pathlib.Path(name), args.steps)
        time_inference(reader, pathlib.Path(name), args.test_images)
        time_saved_model(reader, pathlib.Path(name))


if __name__ == "__main__":
    main()
