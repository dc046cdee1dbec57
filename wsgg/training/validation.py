"""Validates checkpoints, and keeps the best by its model's own score."""

import dataclasses
import hashlib
import logging
import time

from wsgg import config
from wsgg.models.base.model import Evaluation
from wsgg.models.experiment import Experiment
from wsgg.storage.checkpoints import Checkpoint
from wsgg.training.summaries import Summaries
from wsgg.visualize import drawing

_log = logging.getLogger(__name__)


class Validator:
    """Measures checkpoints on a model of its own, alike in a trainer and in an evaluator task."""

    def __init__(self, experiment: Experiment) -> None:
        self._folder, pipeline = experiment.folder, experiment.pipeline
        self._options = pipeline.eval_config
        self._max_steps = pipeline.train_config.max_steps
        self._model = experiment.new_model()
        self._evaluator = self._model.validation()
        self._summaries = Summaries(self._folder.path / "eval")
        self._last_time = -float("inf")

        measure = [*config.settings(pipeline.model), *self._evaluator.identity]
        self._digest = hashlib.sha256(repr(measure).encode()).hexdigest()

    def evaluate(self, checkpoint: Checkpoint) -> Evaluation:
        """Measures a checkpoint, and writes nothing."""
        checkpoint.restore(self._model.named_weights(), self._folder)
        return self._evaluator.evaluate()

    def is_due(self, step: int) -> bool:
        """Whether this step is the last, or throttle_secs have passed since a validation."""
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
        result = evaluation.summary
        if losses and evaluation.score is None:
            result = f"loss {losses['total']:.4f}"
        _log.info("step %d: validation %s", step, f"{result}, the best so far" if kept else result)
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
