"""Validates checkpoints, and keeps the best by per-image recall@100 or by GLAT's accuracy."""

import dataclasses
import hashlib
import logging
import time

from wsgg import config
from wsgg.data.reader import Reader
from wsgg.models.base.evaluator import Evaluator
from wsgg.models.experiment import Experiment
from wsgg.models.glat.evaluator import GlatEvaluator
from wsgg.models.loading import decoder_of, new_model
from wsgg.storage import checkpoints
from wsgg.storage.checkpoints import Checkpoint
from wsgg.training.evaluation import Evaluation
from wsgg.training.summaries import Summaries
from wsgg.visualize import drawing

_log = logging.getLogger(__name__)


class Validator:
    """It has a model of its own, so it is the same in a trainer and in an evaluator task."""

    def __init__(self, experiment: Experiment) -> None:
        self._folder, pipeline, _ = experiment
        self._options = pipeline.eval_config
        self._max_steps = pipeline.train_config.max_steps
        model = new_model(experiment)
        self._evaluator: Evaluator | GlatEvaluator
        if config.is_glat(pipeline):
            self._evaluator = GlatEvaluator(experiment, model, "eval_reader")
        else:
            options = config.reader(pipeline, "eval_reader")
            reader = Reader(options, "eval_reader", self._options.steps * options.batch_size)
            decoder = decoder_of(model, experiment.vocabularies.closed)
            training = config.reader(pipeline, "train_reader")
            self._evaluator = Evaluator(decoder, reader, training, grounding=True)
        self._summaries = Summaries(self._folder.path / "eval")
        self._last_time = -float("inf")

        measure = [*config.settings(pipeline.model), *self._evaluator.identity]
        self._digest = hashlib.sha256(repr(measure).encode()).hexdigest()

    def evaluate(self, checkpoint: Checkpoint) -> Evaluation:
        """Writes nothing."""
        checkpoints.assign(self._evaluator.model.named_weights(), checkpoint.weights, self._folder)
        return self._evaluator.evaluate()

    def is_due(self, step: int) -> bool:
        waited = time.monotonic() - self._last_time
        return step >= self._max_steps or waited >= self._options.throttle_secs

    def validate(self, checkpoint: Checkpoint) -> None:
        """Evaluates, reports to TensorBoard, and keeps the checkpoint if it is the best."""
        self._last_time = time.monotonic()
        best = self._folder.best()
        if best and best.validation != self._digest:
            _log.info("The settings have changed: measuring the best checkpoint again")
            self._offer(best, self.evaluate(best))

        step, evaluation = checkpoint.step, self.evaluate(checkpoint)
        kept = self._offer(checkpoint, evaluation)
        losses = self._evaluator.losses()
        result = (
            f"loss {losses['total']:.4f}" if losses and evaluation.score is None else evaluation
        )
        _log.info("step %d: validation %s%s", step, result, ", the best so far" * kept)
        self._summaries.scalars(step, evaluation.metrics)
        self._summaries.scalars(step, losses, "losses/")
        for number, (predicted, annotated) in enumerate(evaluation.samples):
            pictures = drawing.draw(predicted, "Predicted"), drawing.draw(annotated, "Ground truth")
            self._summaries.picture(step, f"samples/{number}", drawing.side_by_side(pictures))

    def watch(self) -> None:
        """An evaluator task: validates the newest checkpoint, until that is the last."""
        time.sleep(self._options.start_delay_secs)
        seen = validated = -1
        while validated < self._max_steps:
            newest = max(self._folder.steps(), default=-1)
            if newest == seen or not self.is_due(newest):
                time.sleep(1)
                continue
            try:
                checkpoint = self._folder.latest()
            except FileNotFoundError:
                continue  # The trainer has just replaced it.
            self.validate(checkpoint)
            seen, validated = newest, checkpoint.step

    def _offer(self, checkpoint: Checkpoint, evaluation: Evaluation) -> bool:
        if evaluation.score is None:
            return False
        scored = dataclasses.replace(checkpoint, recall=evaluation.score, validation=self._digest)
        return self._folder.offer_best(scored)
