"""The interface between a model and the trainer, storage and the commands."""

import base64
import collections
import functools
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Protocol

import keras
import tensorflow as tf

from wsgg import config
from wsgg.config import paths
from wsgg.data import vocabulary
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.data.vocabulary import Vocabularies
from wsgg.data.word_files import WordFiles
from wsgg.layers.mean import Mean
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.storage import checkpoints
from wsgg.storage.checkpoints import Checkpoint
from wsgg.storage.folder import ModelFolder
from wsgg.utils import runtime
from wsgg.utils.errors import UserError
from wsgg.utils.remote import AnyPath

if TYPE_CHECKING:
    from wsgg.models.base.decoder import Decoding

compiled = functools.partial(tf.function, jit_compile=True, autograph=False)
WordAxis = tuple[int, Sequence[object]]  # an axis of a weight, and the word of each place on it


class Outputs(NamedTuple):
    """What a model makes of a training batch."""

    losses: dict[str, Mean]  # by name, before `BaseModel.loss_weight`
    tensors: dict[str, Any]  # what they were computed from


class Feed(Protocol):
    """A model's training batches."""

    batch_size: int
    unit: str  # what a batch is of, such as "images"
    summary: str  # the data's size, for the log

    def batches(self, steps: range, replicas: range) -> Iterator[list[Any]]:
        """For each step, these replicas' shares of a batch that the seed and the step decide."""


class Sample(NamedTuple):
    """One image's prediction, to be looked at."""

    name: str  # of its photo
    predicted: BoxedTriples
    annotated: BoxedTriples
    caption: str


class Evaluation(NamedTuple):
    """The result of measuring a model's weights."""

    metrics: dict[str, float]
    score: float | None  # what chooses the best checkpoint; None if nothing could be measured
    summary: str  # one line of the main figures, or of why there are none
    samples: Sequence[Sample] = ()
    report: str = ""  # what the test job prints besides
    predicates: str = ""  # a CSV of recall per predicate
    margin: float = 0.0  # by which an earlier checkpoint must be better, to stay the best
    verdict: Callable[[], str] = str  # a sentence on how it compares with the starter


class Evaluator(Protocol):
    """Measures a model's current weights on one reader's data."""

    identity: list[object]  # Scores can be compared only if this is equal.

    def evaluate(self) -> Evaluation:
        """Runs the model over the data, and returns its metrics."""

    def losses(self) -> dict[str, float]:
        """Its weighted losses without dropout, and their "total"; none if there are no targets."""


class TestOptions(NamedTuple):
    """What the test job's flags ask of a scene graph generator."""

    task: str = ""  # one of tasks.TITLES, or "" for the records' own proposals
    grounding: bool = False  # whether to measure that too
    decoding: Decoding | None = None


class BaseModel(keras.Model):
    """A Keras model that says how it is set up, fed and measured. `registry.register` adds one.

    `model(batch, dropout=Dropout(...))` gives `Outputs`, and must compile under XLA. All weights
    are made in `make_layers`. Most new models extend `GraphGenerator`, which has the rest.
    """

    kind: ClassVar[str]  # one of the registry's
    # The endings of the settings that change what is predicted, but not what is learnt.
    prediction_settings: ClassVar[tuple[str, ...]] = ()
    # The vocabularies that come with its frozen weights, and so with those of `--init_from`.
    frozen_words: ClassVar[tuple[str, ...]] = ()

    def __init__(self, pipeline: Pipeline, vocabularies: Vocabularies) -> None:
        super().__init__(name=config.model_name(pipeline).lower())
        runtime.use_full_float32()
        self.pipeline, self.options = pipeline, config.model_options(pipeline)
        self.vocabularies = vocabularies
        self.build()

    # Before there is a model.

    @classmethod
    def check(cls, pipeline: Pipeline) -> None:
        """Refuses a config that this model can't use, through `config.checks.need`."""

    @classmethod
    def set_up(cls, pipeline: Pipeline) -> Vocabularies:
        """For a new folder: fills in what the config leaves to the data, and reads the words."""
        raise NotImplementedError

    @classmethod
    def reuse_words(
        cls, pipeline: Pipeline, folder: ModelFolder, given: Collection[str]
    ) -> Vocabularies:
        """The words of a trained model. `given` are the settings that a command names anew."""
        return folder.vocabularies()

    @classmethod
    def with_word_files(
        cls, pipeline: Pipeline, words: Vocabularies, files: WordFiles
    ) -> Vocabularies:
        """Its words, changed to predict those of --objects_file and --predicates_file."""
        raise UserError(f"a {cls.kind} takes no files of objects or predicates")

    # Making it.

    def make_layers(self) -> None:
        """Makes and builds every layer. Each needs a name, as checkpoints have weights by name."""
        raise NotImplementedError

    def build(self, input_shape: None = None) -> None:
        """Keras calls this in the model's name scope, which gives each weight its whole path."""
        self.make_layers()

    def named_weights(self) -> dict[str, keras.Variable]:
        """Each weight by its path, such as "cap2sg/sequential/lstm/kernel"."""
        (path, count), *_ = collections.Counter(w.path for w in self.weights).most_common(1)
        if count > 1:
            raise ValueError(f"{count} weights have the path {path}; name their layers apart")
        return {weight.path: weight for weight in self.weights}

    # Training it.

    def batch_spec(self) -> Any:
        """Its batches' TensorSpecs. Sizes are open, so Python traces once, and XLA sees shapes."""
        raise NotImplementedError

    def feed(self, replicas: int) -> Feed:
        """Its training batches, for so many devices in all."""
        raise NotImplementedError

    def start_training(self) -> None:
        """Called before a new run's first step, to start from other weights than random ones."""

    def word_axes(self) -> dict[str, WordAxis]:
        """The weights that have a part for each word, by their paths, for `--init_from`."""
        return {}

    def loss_weight(self, name: str) -> float:
        """What a loss is multiplied by in the total."""
        return 1.0

    def trains(self, loss: str) -> bool:
        """Whether a loss can be other than zero in training. If not, it isn't computed."""
        return self.loss_weight(loss) > 0

    def regularization(self) -> tf.Tensor:
        """The part of the total loss that depends on the weights alone."""
        return tf.constant(0.0)

    # Measuring it.

    @classmethod
    def can_validate(cls, pipeline: Pipeline) -> bool:
        """Whether the config has validation data."""
        return pipeline.HasField("eval_reader")

    def validation(self) -> Evaluator:
        """Makes what measures this model on the validation data, during training."""
        raise NotImplementedError

    def test(self, options: TestOptions) -> Evaluation:
        """Measures it on test_reader. Data that has nothing to measure is refused."""
        raise NotImplementedError

    # Saving it.

    def save_folder(self, path: AnyPath) -> None:
        """Writes a model folder to predict with, which tells nothing of where its data was."""
        folder = ModelFolder(path)
        folder.save_setup(paths.without_folders(self.pipeline), self.vocabularies)
        folder.save_only(Checkpoint(0, checkpoints.snapshot(self.named_weights())))

    def get_config(self) -> dict[str, str]:
        """Its config and its words, so that a .keras file needs nothing beside it."""
        words = base64.b64encode(vocabulary.to_bytes(self.vocabularies)).decode()
        return {"pipeline": config.to_text(self.pipeline), "vocabularies": words}

    @classmethod
    def from_config(cls, saved: dict[str, str]) -> BaseModel:
        """The reverse of `get_config`, with initial weights."""
        words = vocabulary.from_bytes(base64.b64decode(saved["vocabularies"]))
        return cls(config.expand(saved["pipeline"], "the .keras file's config"), words)
