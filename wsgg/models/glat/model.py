"""GLAT as it is trained: embeddings, the encoder, and the decoders of nodes and edges."""

import functools
from typing import NamedTuple

import keras
import tensorflow as tf

from wsgg import config
from wsgg.config.checks import need
from wsgg.data.vocabulary import Vocabularies
from wsgg.layers.dropout import Dropout
from wsgg.layers.glat import GLAT
from wsgg.layers.linear import dense
from wsgg.layers.mean import Mean
from wsgg.models import experiment, registry
from wsgg.models.base.decoder import BaseDecoder, ModelDecoder
from wsgg.models.base.model import BaseModel, Evaluation, Outputs, TestOptions, WordAxis
from wsgg.models.base.pair_decoder import PairDecoder
from wsgg.models.glat import graph_reader, targets
from wsgg.models.glat.advice import AdvisedDecoder
from wsgg.models.glat.decoder import FusedDecoder
from wsgg.models.glat.evaluator import GlatEvaluator
from wsgg.models.glat.feed import GraphFeed
from wsgg.models.glat.node_graphs import FIRST_WORD, NodeBatch, NodeWords
from wsgg.protos import glat_pb2, model_pb2
from wsgg.protos.pipeline_pb2 import Pipeline
from wsgg.storage.folder import ModelFolder
from wsgg.utils.errors import UserError

_OTHER_TYPE = -1e9
_NON_EDGES = 5  # per edge
_EDGE_WIDTH = 32


class Encoded(NamedTuple):
    """What the encoder makes of each node."""

    nodes: tf.Tensor  # [B, N, W]
    logits: tf.Tensor  # [B, N, V], over the words of each node's own type


@registry.register(glat_pb2.Glat)
class GlatModel(BaseModel):
    """Learns to restore a graph's masked words, and its edges (Zareian et al., section 3.2)."""

    options: glat_pb2.Glat
    kind = registry.CORRECTOR

    @classmethod
    def check(cls, pipeline: Pipeline) -> None:
        """Refuses an encoder with nothing in it, and training that would teach nothing."""
        options = config.model_options(pipeline)
        kinds = ("global", "subject", "object", "neighbour")
        has_head = any(getattr(options, f"{kind}_heads") for kind in kinds)
        need(has_head and options.n_layer > 0, "GLAT needs a layer and a head")
        if not options.HasField("fine_tune"):
            need(
                options.mask_probability > 0,
                "with a mask_probability of 0, GLAT only learns to copy",
            )
            return
        for name in "glat_dir", "perception_dir", "targets":
            need(options.fine_tune.HasField(name), f"fine_tune.{name} is missing")
        for name in config.READERS:
            has_graphs = getattr(pipeline, name).HasField("scene_graph_reader")
            need(not has_graphs, f"for fine_tune, {name} needs a caption_graph_reader")

    @classmethod
    def set_up(cls, pipeline: Pipeline) -> Vocabularies:
        """The "entities" and "predicates" of the training graphs, or of the model to fine-tune."""
        options = config.model_options(pipeline)
        if options.HasField("fine_tune"):
            return experiment.load(None, options.fine_tune.glat_dir, kind=cls.kind).words
        return graph_reader.count_words(pipeline.train_reader, options.minimum_frequency)._asdict()

    def make_layers(self) -> None:
        """The embedding, the encoder, and the decoders of nodes and of edges."""
        options, self.vocabulary = self.options, NodeWords(**self.vocabularies)
        size, width = len(self.vocabulary.words), options.embedding_dims
        start = keras.initializers.RandomNormal(stddev=0.5)
        self.embedding = keras.layers.Embedding(size, width, start, name="embedding")
        self.embedding.build()
        self.encoder = GLAT(
            layers=options.n_layer,
            global_heads=options.global_heads,
            subject_heads=options.subject_heads,
            object_heads=options.object_heads,
            neighbour_heads=options.neighbour_heads,
            head_width=options.head_dims,
            feed_forward_width=options.feed_forward_units,
            equal_weights=options.equal_weights,
            dtype="mixed_bfloat16" if options.precision == model_pb2.BFLOAT16 else "float32",
            name="encoder",
        )
        self.encoder.build((None, None, width))
        self.node_decoder = dense("node_decoder", width, size)
        self.edge_decoder = dense("edge_decoder", width, 4 * _EDGE_WIDTH, "glorot_uniform")

    def word_axes(self) -> dict[str, WordAxis]:
        """A word may be both an entity and a predicate, and the first three ids are no words."""
        first, numbered = self.vocabulary.first_predicate, enumerate(self.vocabulary.words)
        words = [(word or place, place >= first) for place, word in numbered]
        decoder = self.node_decoder
        axes = (self.embedding.embeddings, 0), (decoder.kernel, 1), (decoder.bias, 0)
        return {weight.path: (axis, words) for weight, axis in axes}

    def batch_spec(self) -> NodeBatch:
        """A `NodeBatch` of TensorSpecs."""
        ids = tf.TensorSpec([None, None], tf.int32)
        return NodeBatch(ids, ids, ids, ids, tf.TensorSpec([None, None]))

    def encode(
        self, words: tf.Tensor, subjects: tf.Tensor, objects: tf.Tensor, dropout: Dropout
    ) -> Encoded:
        """Each node's state and its word's logits. The three tensors are a `NodeBatch`'s."""
        drop = functools.partial(dropout, keep_prob=self.options.dropout_keep_prob)
        edges = (_joins(ends) for ends in (subjects, objects))
        nodes = self.encoder(drop(self.embedding(words)), *edges, mask=words > 0, drop=drop)
        nodes = tf.cast(nodes, tf.float32)
        ids = tf.range(self.node_decoder.units)
        own_type = (ids >= self.vocabulary.first_predicate) == (subjects >= 0)[..., None]
        logits = tf.where(own_type & (ids >= FIRST_WORD), self.node_decoder(nodes), _OTHER_TYPE)
        return Encoded(nodes, logits)

    def call(self, batch: NodeBatch, *, dropout: Dropout) -> Outputs:
        """The cross-entropies of the nodes' words and of the edges' kinds."""
        nodes, logits = self.encode(batch.words, batch.subjects, batch.objects, dropout)
        errors = tf.reduce_logsumexp(logits, -1) - tf.gather(logits, batch.targets, batch_dims=2)
        errors = tf.where(batch.weights > 0, errors, 0.0)
        edge_logits = self.edge_logits(nodes)
        losses = {
            "node": Mean(tf.reduce_sum(batch.weights * errors), tf.reduce_sum(batch.weights)),
            "edge": _edge_loss(edge_logits, batch),
        }
        return Outputs(losses, {"logits": logits, "edge_logits": edge_logits})

    def edge_logits(self, nodes: tf.Tensor) -> tf.Tensor:
        """[B, 3, N, N]: that the column's node is the row's subject, its object, or neither."""
        parts = tf.split(self.edge_decoder(nodes), 4, -1)
        rows, columns = tf.stack(parts[:2], 1), tf.stack(parts[2:], 1)
        logits = tf.matmul(rows * _EDGE_WIDTH**-0.5, columns, transpose_b=True)
        return tf.pad(logits, [[0, 0], [0, 1], [0, 0], [0, 0]])

    def feed(self, replicas: int) -> GraphFeed:
        """train_reader's graphs, masked at random."""
        return GraphFeed(self, replicas)

    def start_training(self) -> None:
        """Fine-tuning starts from the weights of its glat_dir."""
        if folder := self.options.fine_tune.glat_dir:
            ModelFolder(folder).load().restore(self.named_weights(), folder)

    @classmethod
    def can_validate(cls, pipeline: Pipeline) -> bool:
        """Whether the config has an eval_reader, or holds out a share of the training graphs."""
        return pipeline.HasField("eval_reader") or targets.holds_out(pipeline)

    def validation(self) -> GlatEvaluator:
        """Accuracy on the validation graphs."""
        return GlatEvaluator(self, "eval_reader")

    def test(self, options: TestOptions) -> Evaluation:
        """Accuracy on test_reader's graphs, beside a baseline's."""
        evaluation = GlatEvaluator(self, "test_reader").evaluate(with_baseline=True)
        if evaluation.score is None:
            raise UserError("config: test_reader has too few nodes to mask")
        return evaluation

    def fused_with(self, decoder: ModelDecoder) -> BaseDecoder:
        """A generator's decoder, with this model correcting its output.

        The open-vocabulary model knows names better than GLAT, and takes only its advice on
        predicates, unless GLAT was fine-tuned to read its whole graphs.
        """
        if decoder.model.is_open and not self.options.HasField("fine_tune"):
            assert isinstance(decoder, PairDecoder)
            return AdvisedDecoder(decoder, self)
        return FusedDecoder(decoder, self)

    def loss_weight(self, name: str) -> float:
        """1 for the nodes' loss, and edge_loss_weight for the edges'."""
        return self.options.edge_loss_weight if name == "edge" else 1.0

    def regularization(self) -> tf.Tensor:
        """Weight decay on the kernels and the embedding."""
        matrices = [weight for weight in self.weights if len(weight.shape) == 2]
        return self.options.weight_decay * tf.add_n([tf.nn.l2_loss(each) for each in matrices])


def _joins(ends: tf.Tensor) -> tf.Tensor:
    """[B, N] to [B, N, N]: from each predicate to that end of it."""
    return ends[..., None] == tf.range(tf.shape(ends)[1])


def _edge_loss(logits: tf.Tensor, batch: NodeBatch) -> Mean:
    """Non-edges weigh what a sample of five per edge would, on average."""
    subjects, objects = _joins(batch.subjects), _joins(batch.objects)
    is_entity = (batch.words > 0) & (batch.subjects < 0)
    neither = (batch.subjects >= 0)[..., None] & is_entity[:, None] & ~subjects & ~objects
    kinds = tf.cast(tf.stack([subjects, objects, neither], 1), tf.float32)
    counts = tf.reduce_sum(kinds, [2, 3], keepdims=True)
    share = tf.minimum(_NON_EDGES * 2 * counts[:, :1] / tf.maximum(counts[:, 2:], 1.0), 1.0)
    weights = tf.concat([kinds[:, :2], share * kinds[:, 2:]], 1)
    errors = tf.reduce_logsumexp(logits, 1, keepdims=True) - logits
    return Mean(tf.reduce_sum(weights * errors), tf.reduce_sum(weights))
