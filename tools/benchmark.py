"""Times the commands that users run, in units: see docs/performance.md.

python -m tools.benchmark CONFIG [--override=TEXT] [--steps=2000] [--test_images=30000]
python -m tools.benchmark --images=PHOTOS
"""

import argparse
import itertools
import math
import pathlib
import re
import statistics
import tempfile
import time
from collections.abc import Callable

import tensorflow as tf

from tools import benchmark_photos, timing
from tools.timing import median_seconds, report
from wsgg import config
from wsgg.data.reader import RecordReader
from wsgg.data.records import Record
from wsgg.models import experiment
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.utils import runtime


def time_training(pipeline: Pipeline, scratch: pathlib.Path, steps: int) -> None:
    """Trains for so many steps, into the folder `scratch`."""
    options = pipeline.train_config
    options.max_steps = options.save_checkpoints_steps = steps
    options.log_step_count_steps = max(1, steps // 10)
    (scratch / "pipeline.pbtxt").write_text(config.to_text(pipeline))
    flags = f"--pipeline_proto={scratch}/pipeline.pbtxt", f"--model_dir={scratch}/model"
    run = timing.command("train", *flags)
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
            timing.command(*flags[:-1], f"{flags[-1]}{scratch}/records-{which}-*") for which in "0*"
        )
        note = (
            f"{copies * len(reader)} images in {many.seconds:.1f} s, peak {many.gigabytes:.2f} GB"
        )
        report(work, (many.seconds - few.seconds) / ((copies - 1) * len(reader)), note)


def time_saved_model(reader: RecordReader, scratch: pathlib.Path) -> None:
    """Exports the model with XLA, and calls it on one image at a time."""
    folders = f"--model_dir={scratch}/model", f"--export_dir={scratch}/export"
    timing.command("export", *folders, "--jit_compile", "--nowith_detector")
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
    given = parser.add_mutually_exclusive_group(required=True)
    given.add_argument("config", nargs="?")
    given.add_argument("--images", type=pathlib.Path, help="Time the way from photos instead.")
    parser.add_argument("--override", action="append", default=[])
    parser.add_argument("--steps", type=int, default=2000)
    parser.add_argument("--test_images", type=int, default=30_000)
    args = parser.parse_args()
    runtime.configure()
    if args.images:
        benchmark_photos.run(args.images)
        return
    pipeline = config.override(config.load(args.config), args.override)
    reader = RecordReader(config.reader(pipeline, "test_reader"), "test_reader")
    with tempfile.TemporaryDirectory() as name:
        time_training(pipeline, pathlib.Path(name), args.steps)
        time_reading(pathlib.Path(name), args.steps)
        time_inference(reader, pathlib.Path(name), args.test_images)
        time_saved_model(reader, pathlib.Path(name))


if __name__ == "__main__":
    main()
