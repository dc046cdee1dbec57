"""Generates the world, then trains, tests, exports and draws as a user's commands would."""

import importlib.resources
import logging
import pathlib
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from wsgg import config
from wsgg.data import records
from wsgg.data.reader import RecordReader
from wsgg.demo import world
from wsgg.inference import prediction, served
from wsgg.models import experiment
from wsgg.models.base.model import TestOptions
from wsgg.serving import saved_model
from wsgg.training import cluster, jobs
from wsgg.utils import files
from wsgg.visualize import drawing

_log = logging.getLogger(__name__)
_SCENES = {"train": 2000, "val": 200, "test": 200}
_PICTURES = 6


def run(folder: pathlib.Path, overrides: Sequence[str]) -> None:
    """Writes the data, the model, its export and some pictures into `folder`."""
    _log.info("This demo's data is synthetic: drawn scenes, noisy proposals, random word vectors.")
    _log.info("Training sees each scene's triples as words, and no box labels.")
    place = cluster.join()
    shown = _write_data(folder / "data")
    setup = experiment.load(str(folder / "data/pipeline.pbtxt"), str(folder / "model"), overrides)
    tests = RecordReader(config.reader(setup.pipeline, "test_reader"), "test_reader")
    before = setup.new_model().test(TestOptions())

    jobs.train(setup, place)
    after = jobs.test(setup, None, "testing_result_file.csv")
    saved_model.export(setup.trained_model().decoder(), folder / "export")

    exported = served.from_export(folder / "export")
    (folder / "pictures").mkdir()
    predictions = prediction.predict(exported, tests)
    for number, (scene, (_, triples)) in enumerate(zip(shown, predictions, strict=False)):
        picture = drawing.draw(triples, "Predicted (synthetic scene)", scene.picture)
        picture.save(folder / f"pictures/scene-{number}.png")

    count = config.model_options(setup.pipeline).common_sense_options.relation_max_total_size
    _log.info("\nRecall on %d synthetic test scenes, from %d triples each:", len(tests), count)
    for name, evaluation in ("before training", before), ("after training", after):
        _log.info("  %s: %.1f%%", name, 100 * evaluation.metrics["metrics/accuracy"])
    _log.info("Pictures:    %s", folder / "pictures")
    _log.info("SavedModel:  %s", folder / "export")
    _log.info("TensorBoard: tensorboard --logdir %s", folder / "model")


def _write_data(folder: pathlib.Path) -> list[world.Scene]:
    """Returns the first test scenes."""
    rng = np.random.default_rng(0)
    pipeline = importlib.resources.files(__package__).joinpath("pipeline.pbtxt").read_text()
    # Absolute, so that files of the same names in the working directory aren't taken for these.
    files.write_text(folder / "pipeline.pbtxt", pipeline.replace(': "', f': "{folder.resolve()}/'))
    files.write_text(folder / "words.txt", "\n".join(world.WORDS) + "\n")
    np.save(folder / "vectors.npy", rng.normal(0, 0.3, (len(world.WORDS), 32)).astype(np.float32))
    shown: list[world.Scene] = []
    for split, count in _SCENES.items():
        with tf.io.TFRecordWriter(str(folder / f"{split}.tfrecord")) as writer:
            for number in range(count):
                scene = world.make_scene(rng)
                boxes = None if split == "train" else scene.annotations
                writer.write(
                    records.serialize(number, scene.proposals, scene.features, [scene.text], boxes)
                )
                if split == "test" and number < _PICTURES:
                    shown.append(scene)
    return shown
