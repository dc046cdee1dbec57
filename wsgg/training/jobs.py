"""The jobs of `python -m wsgg.train`."""

import logging

import tensorflow as tf

from wsgg import config
from wsgg.config import checks
from wsgg.metrics import printing
from wsgg.models.base.model import Evaluation, TestOptions
from wsgg.models.experiment import Experiment
from wsgg.training import cluster, transfer
from wsgg.training.loop import Trainer
from wsgg.training.validation import Validator
from wsgg.utils import files
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)


def train(
    experiment: Experiment,
    place: cluster.Place,
    validate: bool = True,
    init_from: str | None = None,
) -> None:
    """Trains to max_steps on the devices of `place` or, in an evaluator task, validates."""
    folder, pipeline, task = experiment.folder, experiment.pipeline, place.task
    checks.check_training(pipeline)
    if not folder.has_model() and any(folder.path.glob("model.ckpt-*.index")):
        raise UserError(
            f"{folder}: holds checkpoints of the original; "
            "convert one with `python -m wsgg.import_checkpoint`"
        )
    start = None
    if init_from and not folder.has_model():  # With a model, the same command resumes.
        start = transfer.source(init_from, experiment)
        experiment = transfer.with_frozen_words(experiment, start)
    elif init_from:
        _log.info("%s has a model already, so --init_from isn't used", folder)
    if task.type == "evaluator":
        (validator := Validator(experiment)).watch()
        validator.conclude()
        return
    validate &= experiment.model_class.can_validate(pipeline)
    validate &= "evaluator" not in task.cluster
    try:
        trainer = Trainer(experiment, place, start)
        own = Validator(experiment) if validate and task.rank == 0 else None
        trainer.run(own)
        if own:
            own.conclude()
    except tf.errors.ResourceExhaustedError as error:
        raise UserError("out of memory; lower train_reader's batch_size") from error
    except tf.errors.OpError as error:
        if task.trainers == 1:
            raise
        raise UserError(
            "the cluster failed, most likely as a worker has ended; start all workers again to "
            f"resume ({error.message.strip().splitlines()[-1]})"
        ) from error


def evaluate(experiment: Experiment, which: str | None) -> None:
    """Validates one checkpoint, by default the latest."""
    folder, pipeline = experiment.folder, experiment.pipeline
    checkpoint = folder.load(which or "latest")
    validator = Validator(experiment)
    changes = config.differences(config.load(folder.config_path), pipeline)
    if any(name.startswith(("model.", "eval_reader", "eval_config.steps")) for name in changes):
        # On other data, say the test set, it must not choose the folder's best checkpoint.
        _log.info("step %d: %s", checkpoint.step, validator.evaluate(checkpoint).summary)
    else:
        validator.validate(checkpoint)


def test(
    experiment: Experiment, which: str | None, result_file: str, options: TestOptions | None = None
) -> Evaluation:
    """Measures a checkpoint on test_reader. Writes the original's CSV, and one by predicate."""
    path = experiment.folder.path / result_file
    files.check_outputs([path, printing.predicates_path(path)], experiment.folder.own_files())
    evaluation = experiment.trained_model(which).test(options or TestOptions())
    printing.write(path, evaluation.metrics, evaluation.predicates)
    _log.info(
        "\n".join(filter(None, [f"Test: {evaluation.summary}", evaluation.report, f"Wrote {path}"]))
    )
    return evaluation
