"""The training loop: steps, progress, checkpoints, and stopping with nothing lost."""

import contextlib
import logging
import math
import signal
import sys
from collections.abc import Iterator

import tensorflow as tf
import tqdm

from wsgg import config
from wsgg.data import vocabulary
from wsgg.models.experiment import Experiment
from wsgg.storage import checkpoints
from wsgg.storage.checkpoints import Checkpoint
from wsgg.training import cluster, transfer
from wsgg.training.step import Step, StepResult
from wsgg.training.summaries import Summaries
from wsgg.training.validation import Validator
from wsgg.utils import progress
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)


class Trainer:
    """Trains any registered model. Constructing one checks the input, and writes nothing."""

    def __init__(
        self, experiment: Experiment, place: cluster.Place, start: Experiment | None = None
    ) -> None:
        """A new run begins with what the model `start` has learnt."""
        self._start = start
        self._task, self._strategy = task, strategy = place
        self._is_chief = task.rank == 0
        if task.trainers > 1:  # Only the chief has the folder, whose words the weights are for.
            words = cluster.chiefs_bytes(
                strategy, vocabulary.to_bytes(experiment.words), self._is_chief
            )
            experiment = experiment._replace(words=vocabulary.from_bytes(words))
        self._experiment, self._folder = experiment, experiment.folder
        self._options = experiment.pipeline.train_config
        with strategy.scope():
            self.model = experiment.new_model()
            self.step = Step(self.model, self._options, config.seed(experiment.pipeline), strategy)
        self._feed = self.model.feed(strategy.num_replicas_in_sync)
        self._summaries = Summaries(self._folder.path / "train")
        self._done = self._saved = 0
        self._optimizer_start = 0  # the step at which the optimizer's state was new

    def batches(self, steps: range) -> Iterator[list]:
        """For each step, this process's shares of its batch."""
        return self._feed.batches(steps, cluster.local_replicas(self._task, self._strategy))

    def checkpoint(self) -> Checkpoint:
        """The run's present state."""
        weights = checkpoints.snapshot(self.model.named_weights())
        slots = checkpoints.snapshot(self.step.optimizer.named_slots())
        return Checkpoint(self._done, weights, slots, self._done - self._optimizer_start)

    def run(self, validator: Validator | None) -> None:
        """Trains to max_steps. After SIGINT or SIGTERM it saves, and exits as the signal would."""
        with self._folder.training() if self._is_chief else contextlib.nullcontext():
            self._restore()
            if self._done >= self._options.max_steps:
                more = f"--override='train_config {{ max_steps: {2 * self._done} }}'"
                _log.info("%s has reached max_steps. To train further, add %s", self._folder, more)
                if validator:
                    validator.validate(self.checkpoint())
                return
            bar = progress.bar(self._options.max_steps, "steps", self._done)
            with _held_signals() as signals, bar:
                stopped = self._train(validator, signals, bar)
        if stopped or signals:
            _log.info("Stopped at step %d. The same command goes on from there.", self._done)
            sys.exit(128 + (signals[0] if signals else signal.SIGTERM))

    def _restore(self) -> None:
        weights, slots = self.model.named_weights(), self.step.optimizer.named_slots()
        if self._is_chief:
            if self._folder.has_model():
                checkpoint = self._folder.resume()
                checkpoint.restore(weights, self._folder)
                self._done = self._optimizer_start = checkpoint.step
                _log.info("Resuming from step %d", self._done)
                if checkpoint.restore_optimizer(slots):
                    self._optimizer_start -= checkpoint.updates
                else:
                    _log.info("The checkpoint has no state for this optimizer: it starts anew")
            else:
                self.model.start_training()
                if self._start:
                    transfer.copy_weights(self._start.trained_model(), self.model)
            self._folder.save_setup(self._experiment.pipeline, self._experiment.words)
            self._summaries.text(self._done, "config", config.to_text(self._experiment.pipeline))
        if self._task.trainers > 1:
            state = [*(weight.value for weight in weights.values()), *slots.values()]
            counters = tf.Variable([self._done, self._optimizer_start], dtype=tf.int64)
            for variables in state, [counters]:
                cluster.share_from_chief(self._strategy, variables, self._is_chief)
            self._done, self._optimizer_start = counters.numpy().tolist()
        self._saved = self._done

    def _train(self, validator: Validator | None, signals: list[int], bar: tqdm.tqdm) -> bool:
        """Returns whether it was told to stop."""
        options = self._options
        devices = "GPU" if tf.config.list_logical_devices("GPU") else "CPU"
        _log.info(
            "Training on %s, on %d %s, into %s",
            self._feed.summary,
            *(self._strategy.num_replicas_in_sync, devices, self._folder),
        )
        first = self._done + 1
        shown, summarized = (progress.Speedometer(self._done) for _ in range(2))
        batches = self.batches(range(self._done, options.max_steps))
        report = None
        while self._done < options.max_steps:
            try:
                shares = next(batches)
            except UserError, OSError:
                self._save()  # The steps before a bad record are good.
                raise
            earlier = report
            report = self.step(
                shares, self._done, self._done - self._optimizer_start, bool(signals)
            )
            self._done += 1
            # Looking at the step before, a GPU is never left waiting for the host.
            stop = earlier is not None and self._look_at(earlier, self._done - 1)

            edge = self._done in (first, options.max_steps)
            is_due = self._every(options.log_step_count_steps) or shown.age() > progress.SECONDS
            if edge or (is_due and bar.disable):
                self._show(report, shown.steps_per_second(self._done), self._done == first)
            if earlier and not bar.disable:
                bar.set_postfix_str(f"loss {earlier.losses['total']:.4f}", refresh=False)
            bar.update()
            if self._is_chief and (edge or self._every(options.save_summary_steps)):
                self._summarize(report, summarized.steps_per_second(self._done))
            last = stop or self._done == options.max_steps
            if last or self._every(options.save_checkpoints_steps):
                self._look_at(report, self._done)
                with shown.paused(), summarized.paused():
                    checkpoint = self._save()
                    if checkpoint and validator and not signals and validator.is_due(self._done):
                        validator.validate(checkpoint)
            if stop:
                return True
        return False

    def _every(self, steps: int) -> bool:
        return self._done % steps == 0

    def _look_at(self, report: StepResult, step: int) -> bool:
        """Whether to stop. All workers see the same reports, and so stop at the same step."""
        if not math.isfinite(report.losses["total"]):
            kept = (
                f"the checkpoint of step {self._saved} is intact" if self._saved else "none saved"
            )
            raise UserError(
                f"the loss isn't finite at step {step}; lower the learning rate or set "
                f"train_config.max_gradient_norm ({kept})"
            )
        return bool(report.stop)

    def _save(self) -> Checkpoint | None:
        if not self._is_chief or self._done == self._saved:
            return None
        checkpoint = self.checkpoint()
        self._folder.save(checkpoint, self._options.keep_checkpoint_max)
        self._saved = self._done
        return checkpoint

    def _show(self, report: StepResult, speed: float, is_first: bool) -> None:
        line = f"step {self._done}/{self._options.max_steps}: loss {report.losses['total']:.4f}"
        if not is_first:  # The first step's time is compilation.
            left = progress.time_left(self._options.max_steps - self._done, speed)
            line += f", {speed * self._feed.batch_size:.0f} {self._feed.unit}/s, {left}"
        _log.info(line)

    def _summarize(self, report: StepResult, speed: float) -> None:
        values = {f"losses/{name}": loss for name, loss in report.losses.items()}
        values["learning_rate"] = report.learning_rate
        values["examples_per_second"] = speed * self._feed.batch_size
        self._summaries.scalars(self._done, values)


@contextlib.contextmanager
def _held_signals() -> Iterator[list[int]]:
    """Collects SIGINT and SIGTERM instead of dying of them. A second Ctrl-C ends it at once."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        if number == signal.SIGINT and number in received:
            raise KeyboardInterrupt
        received.append(number)

    before = {number: signal.signal(number, note) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
