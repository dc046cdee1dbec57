"""Validates checkpoints, and keeps the best by its model's own score."""

import contextlib
import dataclasses
import functools
import hashlib
import logging
import pathlib
import time

from PIL import Image

from wsgg import config
from wsgg.data import photo_files
from wsgg.data.names import Names
from wsgg.models.base.model import Evaluation, Sample
from wsgg.models.experiment import Experiment
from wsgg.storage.checkpoints import Checkpoint
from wsgg.training.summaries import Summaries
from wsgg.utils.errors import UserError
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
        self._best: tuple[int, Evaluation] | None = None  # with its step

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
        for number, sample in enumerate(evaluation.samples):
            self._summaries.picture(step, f"samples/{number}", self._picture(sample))

    def conclude(self) -> None:
        """Says how the best checkpoint, which `predict` will use, compares with the starter."""
        if best := self._folder.best():
            is_known = self._best and self._best[0] == best.step
            evaluation = self._best[1] if self._best and is_known else self.evaluate(best)
            if verdict := evaluation.verdict():
                _log.info("%s", verdict)

    def _picture(self, sample: Sample) -> Image.Image:
        """On the real photo if that is at hand, and beside any boxed ground truth."""
        photo = None
        with contextlib.suppress(UserError):
            if self._photos and (name := self._photos[1].find(sample.name, "")):
                photo = photo_files.read(self._photos[0][name], drawing.SIDE).picture
        pictures = [drawing.draw(sample.predicted, sample.caption or "Predicted", photo)]
        if sample.annotated.words:
            pictures.append(drawing.draw(sample.annotated, "Ground truth", photo))
        return drawing.side_by_side(pictures)

    @functools.cached_property
    def _photos(self) -> tuple[dict[str, pathlib.Path], Names] | None:
        folder = pathlib.Path(self._options.photos_dir)
        if not (self._options.photos_dir and folder.exists()):
            return None
        return (photos := photo_files.find(folder)), photo_files.names_of(photos)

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
        if is_kept := self._folder.offer_best(scored, evaluation.margin):
            self._best = checkpoint.step, evaluation
        return is_kept
