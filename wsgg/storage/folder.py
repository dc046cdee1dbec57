"""A model folder: its config, its vocabularies and its checkpoints. See docs/formats.md."""

import contextlib
import dataclasses
import fcntl
import itertools
import logging
import re
from collections.abc import Iterator

from wsgg import config
from wsgg.data import vocabulary
from wsgg.data.vocabulary import Vocabularies
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.storage import checkpoints, migrations
from wsgg.storage.checkpoints import Checkpoint, DamagedError
from wsgg.utils import files, remote
from wsgg.utils.errors import UserError
from wsgg.utils.remote import AnyPath

_log = logging.getLogger(__name__)


class ModelFolder:
    """The files of one training run, on any file system. It knows nothing of their model."""

    def __init__(self, path: str | AnyPath) -> None:
        self.path = remote.as_path(path)
        self.config_path = self.path / "pipeline.pbtxt"
        self._vocabularies = self.path / "vocabularies.npz"
        self._checkpoints = self.path / "checkpoints"
        self._best = self.path / "best.npz"

    def __str__(self) -> str:
        return str(self.path)

    def has_model(self) -> bool:
        """Whether it has any checkpoint."""
        return bool(self.steps()) or self._best.exists()

    def steps(self) -> list[int]:
        """The steps of its checkpoints, the oldest first."""
        names = (re.fullmatch(r"step-(\d+)\.npz", p.name) for p in self._checkpoints.glob("*"))
        return sorted(int(name[1]) for name in names if name)

    @contextlib.contextmanager
    def training(self) -> Iterator[None]:
        """Makes the caller the folder's only trainer. A killed one's lock ends with it."""
        with self._lock("train.lock", fcntl.LOCK_NB):
            if not remote.is_uri(self.path):
                files.remove_leftovers(self._checkpoints, "*")
            yield

    def save_setup(self, pipeline: Pipeline, vocabularies: Vocabularies) -> None:
        """Writes the config and the words. A config that is replaced is kept beside the new one."""
        checkpoints.write_arrays(self._vocabularies, vocabulary.to_arrays(vocabularies))
        if self.config_path.exists():
            if not config.differences(config.load(self.config_path), pipeline):
                return
            names = (self.path / f"pipeline.earlier-{n}.pbtxt" for n in itertools.count(1))
            earlier = next(name for name in names if not name.exists())
            files.write_text(earlier, files.read_text(self.config_path, "config"))
        files.write_text(self.config_path, config.to_text(pipeline))

    def vocabularies(self) -> Vocabularies:
        """The words that its model was trained with."""
        arrays = checkpoints.read_arrays(self._vocabularies)
        return vocabulary.from_arrays(migrations.vocabularies(arrays, int(arrays["format"])))

    def own_files(self) -> list[AnyPath]:
        """The files that the model needs, which no output may replace."""
        return [self.config_path, self._vocabularies, self._best, *map(self._path, self.steps())]

    def save(self, checkpoint: Checkpoint, keep: int) -> None:
        """Writes a checkpoint, and keeps the newest `keep`, or with 0 all."""
        checkpoints.write(self._path(checkpoint.step), checkpoint)
        for step in self.steps()[:-keep]:
            self._path(step).unlink()

    def save_only(self, checkpoint: Checkpoint) -> None:
        """Writes the one checkpoint of a folder that isn't trained in."""
        checkpoints.write(self._best, checkpoint)

    def load(self, which: str | None = None) -> Checkpoint:
        """The checkpoint "best", "latest" or of a step. By default the best, else the latest."""
        if which and which.isdecimal():
            if int(which) not in self.steps():
                raise UserError(f"{self}: has no checkpoint of step {which}, only {self.steps()}")
            return checkpoints.read(self._path(int(which)))
        if which not in (None, "best", "latest"):
            raise UserError(f"--checkpoint is {which!r}; it must be best, latest or a step")
        if which != "latest" and (best := self.best()):
            for newest in self.steps()[-1:]:
                _log.info(
                    "Using the best checkpoint, of step %d (the latest is %d)", best.step, newest
                )
            return best
        if which == "best":
            raise UserError(f"{self}: has no best checkpoint, as none was validated")
        latest = self.latest()
        _log.info("Using the latest checkpoint, of step %d", latest.step)
        return latest

    def latest(self) -> Checkpoint:
        """The newest checkpoint that is whole."""
        for step in reversed(self.steps()):
            try:
                return checkpoints.read(self._path(step))
            except DamagedError as error:
                _log.warning("%s; going back to the checkpoint before", error)
        if best := self.best():
            return best
        raise UserError(f"{self}: has no checkpoint that can be read")

    def resume(self) -> Checkpoint:
        """`latest`, with the damaged ones after it set aside, so that they don't count as kept."""
        latest = self.latest()
        for step in self.steps():
            if step > latest.step:
                self._path(step).replace(self._path(step).with_suffix(".damaged"))
        return latest

    def best(self) -> Checkpoint | None:
        """The validated checkpoint with the highest score, if there is one."""
        try:
            return checkpoints.read(self._best) if self._best.exists() else None
        except DamagedError as error:
            _log.warning("%s; doing without it", error)
            return None

    def offer_best(self, candidate: Checkpoint, margin: float = 0) -> bool:
        """Keeps a validated checkpoint, unless the best has more recall by the same measure.

        In a tie the later one wins, as it has trained for longer. Within `margin` it is a tie.
        """
        with self._lock("best.lock", 0):
            if (best := self.best()) and best.validation == candidate.validation:
                lead = best.recall - candidate.recall
                if lead > margin or (best.step > candidate.step and lead >= -margin):
                    return False
            checkpoints.write(self._best, dataclasses.replace(candidate, optimizer={}, updates=0))
            return True

    def _path(self, step: int) -> AnyPath:
        return self._checkpoints / f"step-{step:07d}.npz"

    @contextlib.contextmanager
    def _lock(self, name: str, flags: int) -> Iterator[None]:
        if remote.is_uri(self.path):  # It has no locks.
            yield
            return
        self.path.mkdir(parents=True, exist_ok=True)
        with (self.path / f".{name}").open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | flags)
            except BlockingIOError:
                raise UserError(f"{self}: another trainer is using this model folder") from None
            yield
