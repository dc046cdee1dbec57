"""The base of every model that learns from proposals and text graphs, and predicts scene graphs."""

import functools
from collections.abc import Collection
from typing import ClassVar, Literal

import numpy as np
import tensorflow as tf
from PIL import Image

from wsgg import config
from wsgg.config.checks import need
from wsgg.data.batches import Batch, Proposals, TextGraphs
from wsgg.data.lookup import Lookup
from wsgg.data.reader import RecordReader
from wsgg.data.scene_graphs import TextGraph
from wsgg.data.text_batches import TextBatches
from wsgg.data.vocabulary import Vectors, Vocabularies, Vocabulary, WordVectors
from wsgg.data.word_files import WordFiles
from wsgg.detectors.detector import Detector
from wsgg.layers.word_table import OtherWords, WordTable
from wsgg.models import registry
from wsgg.models.base import other_words, word_setup
from wsgg.models.base.constrained import ConstrainedDecoder
from wsgg.models.base.decoder import BaseDecoder, Decoding, ModelDecoder
from wsgg.models.base.evaluator import RecallEvaluator
from wsgg.models.base.feed import RecordFeed
from wsgg.models.base.grounder import Grounder, Located
from wsgg.models.base.model import BaseModel, Evaluation, TestOptions, WordAxis
from wsgg.protos.model_pb2 import PreprocessOptions
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.storage.folder import ModelFolder
from wsgg.utils.errors import UserError

_BIASES: dict[int, Literal["zero", "free", "from_vectors"]] = {
    PreprocessOptions.BIAS_MODE_ZERO: "zero",
    PreprocessOptions.BIAS_MODE_TRADITION: "free",
    PreprocessOptions.BIAS_MODE_TRAIN_FROM_EMBEDDING: "from_vectors",
}


class GraphGenerator(BaseModel):
    """A subclass has `make_layers`, `call` and `decoder_class`, and gets every command for that.

    `call(batch, *, dropout, other=None)` takes a `Batch`. Its word ids are of `self.vocabulary`, or
    else of `other`: `self.words.lookup(other)` gives their vectors. Its tensors must include
    "grounding_refined", int32 [M]: the proposal that each node is grounded on.
    """

    kind = registry.GENERATOR
    prediction_settings = ("closed_vocabulary_file", "list_more_pairs")
    decoder_class: ClassVar[type[ModelDecoder]]
    can_read_detections: ClassVar[bool] = False  # the `labels` and `scores` of `Proposals`
    infers_roles: ClassVar[bool] = True  # from the training records, if there is no roles_file
    # Whether it can take new words with nothing but its detector. Its exports then hold it too.
    is_open: ClassVar[bool] = False
    reads_node_boxes: ClassVar[bool] = False  # the `node_boxes` of `TextGraphs`
    is_baseline = False  # whether it only runs to be compared with, and so has nothing to report

    @classmethod
    def check(cls, pipeline: Pipeline) -> None:
        """Refuses readers that don't agree, and missing word files."""
        for name in config.READERS:
            has_graphs = getattr(pipeline, name).HasField("scene_graph_reader")
            need(not has_graphs, f"{name} needs a caption_graph_reader, not GLAT's reader")
        readers = config.record_readers(pipeline)
        widths = [reader.feature_dimensions for reader in readers]
        need(len(set(widths)) == 1, f"the readers' feature_dimensions differ: {widths}")
        if any(reader.detections for reader in readers):
            need(cls.can_read_detections, f"{config.model_name(pipeline)} doesn't read detections")
        words = config.model_options(pipeline).preprocess_options
        for name in ("vocabulary_file", "glove_vocabulary_file", "glove_embedding_file"):
            need(getattr(words, name), f"preprocess_options.{name} is missing")

    @classmethod
    def set_up(cls, pipeline: Pipeline) -> Vocabularies:
        """The "training" words, the "closed" ones that it predicts, and the detector's "labels"."""
        vectors = cls.word_vectors(pipeline)
        return word_setup.for_new_model(
            pipeline, vectors, cls.can_read_detections, cls.infers_roles
        )

    @classmethod
    def word_vectors(cls, pipeline: Pipeline, detector: str | None = None) -> Vectors:
        """Where its words' vectors come from: the config's files, which are read at first need."""
        options = config.model_options(pipeline).preprocess_options
        opened = functools.cache(lambda: WordVectors(options))
        return lambda words: opened()(words)

    @classmethod
    def with_word_files(
        cls, pipeline: Pipeline, words: Vocabularies, files: WordFiles
    ) -> Vocabularies:
        """Its words, with those of the files as the "closed" ones."""
        vectors = cls.word_vectors(pipeline, files.detector)
        return {**words, "closed": other_words.read(files, words, vectors)}

    @classmethod
    def reuse_words(
        cls, pipeline: Pipeline, folder: ModelFolder, given: Collection[str]
    ) -> Vocabularies:
        """The folder's, with the words to predict read anew if their file is `given`."""
        return word_setup.for_trained_model(pipeline, cls.word_vectors(pipeline), folder, given)

    def build(self, input_shape: None = None) -> None:
        """Gives `make_layers` the word vectors and the sizes that it needs."""
        self.vocabulary: Vocabulary = self.vocabularies["training"]
        self.reader_options = config.serving_reader(self.pipeline)
        self.feature_width = self.reader_options.feature_dimensions  # D
        labels = self.vocabularies["labels"]
        self.label_lookup = Lookup(labels)
        self.label_count = (labels.buckets or len(labels)) if self.reader_options.detections else 1
        options = self.options.preprocess_options
        biases = _BIASES[options.bias_mode]
        self.words = WordTable(self.vocabulary.vectors, options.embedding_trainable, biases)
        self.make_layers()

    def word_axes(self) -> dict[str, WordAxis]:
        """The word table's. A subclass adds its own."""
        own = [self.words.vectors, *self.words.free_biases]
        return {weight.path: (0, self.vocabulary.words) for weight in own}

    def with_label_ids(self, proposals: Proposals) -> Proposals:
        """Proposals as the model takes them, with ids for labels. It can't run under XLA."""
        if not self.reader_options.detections:
            return proposals._replace(labels=tf.zeros(tf.shape(proposals.scores), tf.int32))
        return proposals._replace(labels=self.label_lookup(proposals.labels))

    def other_words(self, vocabulary: Vocabulary) -> OtherWords:
        """Another vocabulary, in the form that `self.words.lookup` takes."""
        ids = other_words.trained_ids(vocabulary, self.vocabulary)
        return OtherWords(tf.constant(vocabulary.vectors), tf.constant(np.array(ids, np.int32)))

    def batch_spec(self) -> Batch:
        """A `Batch` of TensorSpecs."""
        return Batch(Proposals.spec(self.feature_width), TextGraphs.spec())

    def feed(self, replicas: int) -> RecordFeed:
        """train_reader's records, shuffled."""
        return RecordFeed(self, replicas)

    def text_batches(self, reader: RecordReader, images: int, training: bool) -> TextBatches:
        """A reader's batches: of the training words, or else of the words that are predicted."""
        if training:
            words, parse = self.vocabulary, self.options.parse_attribute_in_training
        else:
            words, parse = self.vocabularies["closed"], self.options.parse_attribute_in_evaluation
        return TextBatches(reader, images, words, parse, self.with_label_ids, self.reads_node_boxes)

    def decoder(self, decoding: Decoding | None = None) -> BaseDecoder:
        """What predicts with the present weights, over the "closed" words."""
        fuse, constrained = decoding or Decoding()
        own = self.decoder_class(self, self.vocabularies["closed"])
        decoder = fuse(own) if fuse else own
        return ConstrainedDecoder(decoder) if constrained else decoder

    def locate(self, detector: Detector, picture: Image.Image, graph: TextGraph) -> list[Located]:
        """Where each of a caption's entities is in a photo."""
        (found,) = detector([picture])
        found.check_width(self.feature_width)
        (places,) = self._grounder([(found, self._grounder.known(graph))])
        return [Located(found.boxes[place].tolist() if place >= 0 else None) for place in places]

    @functools.cached_property
    def _grounder(self) -> Grounder:
        return Grounder(self, self.reader_options.max_n_proposal, initial=True)

    def validation(self) -> RecallEvaluator:
        """Recall and grounding, on as much of eval_reader as eval_config says."""
        options = config.reader(self.pipeline, "eval_reader")
        limit = self.pipeline.eval_config.steps * options.batch_size
        reader = RecordReader(options, "eval_reader", limit)
        return RecallEvaluator(self.decoder(), reader, grounding=True)

    def test(self, options: TestOptions) -> Evaluation:
        """Recall on all of test_reader."""
        records = config.reader(self.pipeline, "test_reader")
        reader = RecordReader(records, "test_reader", task=options.task)
        evaluator = RecallEvaluator(self.decoder(options.decoding), reader, options.grounding)
        if (evaluation := evaluator.evaluate()).score is None:
            first = reader.files.paths[0]
            raise UserError(f"{first}: no record has scene_graph/ triples or captions to recall")
        return evaluation
