"""GLAT as it is trained: embeddings, the encoder, and the decoders of nodes and edges."""

import functools
from typing import NamedTuple

import keras
import tensorflow as tf

from wsgg.layers.dropout import Dropout
from wsgg.layers.glat import GLAT
from wsgg.layers.linear import dense
from wsgg.models.base.model import Model, Outputs
from wsgg.models.cap2sg.losses import Mean
from wsgg.models.glat.node_graphs import FIRST_WORD, NodeBatch, NodeWords
from wsgg.protos import model_pb2

_OTHER_TYPE = -1e9
_NON_EDGES = 5  # per edge
_EDGE_WIDTH = 32


class Encoded(NamedTuple):
    nodes: tf.Tensor  # [B, N, W]
    logits: tf.Tensor  # [B, N, V], over the words of each node's own type


class Glat(Model):
    def __init__(self, options: model_pb2.Glat, words: NodeWords) -> None:
        super().__init__(name="glat")
        self.options, self.vocabulary = options, words
        size, width = len(words.words), options.embedding_dims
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
            dtype="mixed_bfloat16" if options.precision == model_pb2.Cap2SG.BFLOAT16 else "float32",
            name="encoder",
        )
        self.encoder.build((None, None, width))
        self.node_decoder = dense("node_decoder", width, size)
        self.edge_decoder = dense("edge_decoder", width, 4 * _EDGE_WIDTH, "glorot_uniform")
        self.built = True

    def batch_spec(self) -> NodeBatch:
        ids = tf.TensorSpec([None, None], tf.int32)
        return NodeBatch(ids, ids, ids, ids, tf.TensorSpec([None, None]))

    def encode(
        self, words: tf.Tensor, subjects: tf.Tensor, objects: tf.Tensor, dropout: Dropout
    ) -> Encoded:
        """The arguments are `NodeBatch`'s."""
        drop = functools.partial(dropout, keep_prob=self.options.dropout_keep_prob)
        edges = (_joins(ends) for ends in (subjects, objects))
        nodes = self.encoder(drop(self.embedding(words)), *edges, mask=words > 0, drop=drop)
        nodes = tf.cast(nodes, tf.float32)
        ids = tf.range(self.node_decoder.units)
        own_type = (ids >= self.vocabulary.first_predicate) == (subjects >= 0)[..., None]
        logits = tf.where(own_type & (ids >= FIRST_WORD), self.node_decoder(nodes), _OTHER_TYPE)
        return Encoded(nodes, logits)

    def call(self, batch: NodeBatch, *, dropout: Dropout) -> Outputs:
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

    def loss_weight(self, name: str) -> float:
        return self.options.edge_loss_weight if name == "edge" else 1.0

    def regularization(self) -> tf.Tensor:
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
