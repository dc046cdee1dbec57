"""The jobs of `python -m wsgg.train`."""

import logging

import tensorflow as tf

from wsgg import config
from wsgg.config import checks
from wsgg.data.reader import Reader
from wsgg.metrics import printing
from wsgg.models.base.evaluator import Evaluator
from wsgg.models.experiment import PLAIN, Decoding, Experiment
from wsgg.models.glat import graphs as glat_data
from wsgg.models.glat.evaluator import GlatEvaluator
from wsgg.models.loading import trained_decoder, trained_model
from wsgg.training import cluster
from wsgg.training.evaluation import Evaluation
from wsgg.training.loop import Trainer
from wsgg.training.validation import Validator
from wsgg.utils import files
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)


def train(experiment: Experiment, validate: bool = True, all_devices: bool = True) -> None:
    folder, pipeline, _ = experiment
    checks.check_training(pipeline)
    if not folder.has_model() and any(folder.path.glob("model.ckpt-*.index")):
        raise UserError(
            f"{folder}: holds checkpoints of the original; "
            "convert one with `python -m wsgg.import_checkpoint`"
        )
    task = cluster.read_task()
    if task.type == "evaluator":
        Validator(experiment).watch()
        return
    strategy = cluster.choose_strategy(task, all_devices)
    validate &= pipeline.HasField("eval_reader") or glat_data.holds_out(pipeline)
    validate &= "evaluator" not in task.cluster
    try:
        trainer = Trainer(experiment, task, strategy)
        trainer.run(Validator(experiment) if validate and task.rank == 0 else None)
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
    folder, pipeline, _ = experiment
    checkpoint = folder.load(which or "latest")
    validator = Validator(experiment)
    changes = config.differences(config.load(folder.config_path), pipeline)
    if any(name.startswith(("model.", "eval_reader", "eval_config.steps")) for name in changes):
        # On other data, say the test set, it must not choose the folder's best checkpoint.
        _log.info("step %d: %s", checkpoint.step, validator.evaluate(checkpoint))
    else:
        validator.validate(checkpoint)


def test(
    experiment: Experiment,
    which: str | None,
    result_file: str,
    task: str = "",
    decoding: Decoding = PLAIN,
    grounding: bool = False,
) -> Evaluation:
    """Writes the original's CSV, and beside it one of recall per predicate."""
    pipeline, path = experiment.pipeline, experiment.folder.path / result_file
    files.check_outputs([path, printing.predicates_path(path)], experiment.folder.own_files())
    if config.is_glat(pipeline):
        evaluator = GlatEvaluator(experiment, trained_model(experiment, which), "test_reader")
        evaluation = evaluator.evaluate(with_baseline=True)
        problem = "config: test_reader has too few nodes to mask"
    else:
        reader = Reader(config.reader(pipeline, "test_reader"), "test_reader", task=task)
        decoder, training = (
            trained_decoder(experiment, which, decoding),
            config.reader(pipeline, "train_reader"),
        )
        evaluation = Evaluator(decoder, reader, training, grounding).evaluate()
        problem = f"{reader.files.paths[0]}: no record has scene_graph/ triples to recall"
    if evaluation.score is None:
        raise UserError(problem)
    printing.write(path, evaluation.metrics, evaluation.predicates)
    _log.info("\n".join(filter(None, [f"Test: {evaluation}", evaluation.report, f"Wrote {path}"])))
    return evaluation
