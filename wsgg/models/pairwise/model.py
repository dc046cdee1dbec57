"""The improved recipe as it is trained: docs/improved.md. decoder.py predicts.

Each step matches the text's entities to proposals with the model as it is, and then learns from
those matches what each proposal is, and whether and how each two are related.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from wsgg.data.batches import Batch, Proposals, TextGraphs
from wsgg.layers import geometry
from wsgg.layers.dropout import Dropout, uniform
from wsgg.layers.linear import Affine, dense
from wsgg.layers.mean import Mean
from wsgg.layers.word_columns import word_columns
from wsgg.layers.word_table import Embeddings, OtherWords
from wsgg.models import registry
from wsgg.models.base import matching
from wsgg.models.base.generator import GraphGenerator
from wsgg.models.base.model import Outputs, WordAxis
from wsgg.models.pairwise.decoder import PairwiseDecoder
from wsgg.protos import model_pb2
from wsgg.protos.pairwise_pb2 import Pairwise

NEGATIVES = 3  # per edge
# Adam moves every weight equally fast. These have further to go than a kernel's.
_BIAS_SPEED, _LABEL_SPEED = 5.0, 4.0
_VECTOR_LENGTH = 3.0
_LEAST_SCORE = 0.01  # of the detector's, whose logarithm is an input
_TYPICAL_ROWS = 32 * 20


class Heads(NamedTuple):
    """The weights, joined with one vocabulary's vectors."""

    features: Affine
    shape: Affine
    labels: tf.Tensor  # [labels, H]: what each of the detector's labels adds to a box
    entities: Affine
    background: Affine
    as_subject: tf.Tensor  # [V, P]: what each name adds to a pair
    as_object: tf.Tensor
    geometry: Affine
    related: Affine
    predicates: Affine


class _Pairs(NamedTuple):
    """L pairs of nodes: the K edges, and then random pairs with no edge."""

    subjects: tf.Tensor
    objects: tf.Tensor
    weights: tf.Tensor
    signs: tf.Tensor  # 1 for an edge, else -1
    names: tf.Tensor  # [L, P]: what both words add to the pair's state


class _Match(NamedTuple):
    by_names: tf.Tensor  # Q [M, N]
    final: tf.Tensor  # with the edges' support too
    boxes: tf.Tensor  # [M, C, 4]: each node's candidates
    fits: tf.Tensor  # [L, C x C]: how well each two of those fit each pair


@registry.register(Pairwise)
class PairwiseModel(GraphGenerator):
    """Names each box from its features, and relates two from their names and their geometry."""

    options: Pairwise
    decoder_class = PairwiseDecoder
    can_read_detections = True

    def make_layers(self) -> None:
        """Makes a layer for each field of `Heads`."""
        options, feature_width = self.options, self.feature_width
        self.feature_dtype = tf.bfloat16 if options.precision == model_pb2.BFLOAT16 else tf.float32
        width = options.preprocess_options.embedding_dims
        hidden, paired = options.hidden_units, options.pair_units
        self._centre = self.vocabulary.vectors[1:].mean(axis=0).astype(np.float32)
        sizes = {
            "features": (feature_width, hidden),
            "shape": (geometry.SHAPE_WIDTH + 2, hidden),
            "entities": (hidden, width),
            "background": (hidden, 1),
            "as_subject": (width, paired),
            "as_object": (width, paired),
            "geometry": (geometry.PAIR_WIDTH, paired),
            "related": (paired, 1),
            "predicates": (paired, width),
        }
        self.parts = {
            name: dense(
                name, *size, keras.initializers.VarianceScaling(1 / 3, distribution="uniform")
            )
            for name, size in sizes.items()
        }
        self.labels = keras.layers.Embedding(self.label_count, hidden, "zeros", name="labels")
        self.labels.build()

    def word_axes(self) -> dict[str, WordAxis]:
        """The detector's labels too."""
        labels = self.vocabularies["labels"].words[: self.label_count]
        return super().word_axes() | {self.labels.embeddings.path: (0, labels)}

    def heads(self, other: OtherWords | None = None, rows: float = _TYPICAL_ROWS) -> Heads:
        """The weights as tensors, with the vectors of the trained or of `other` words joined in."""
        vectors, biases = self.words.lookup(other)
        vectors = _VECTOR_LENGTH * tf.math.l2_normalize(vectors - self._centre, -1, 1e-6)
        words = Embeddings(vectors, {role: _BIAS_SPEED * bias for role, bias in biases.items()})
        plain = {name: Affine.of(layer) for name, layer in self.parts.items()}
        return Heads(
            **{
                name: plain[name]
                for name in ("features", "shape", "background", "geometry", "related")
            },
            labels=_LABEL_SPEED * tf.convert_to_tensor(self.labels.embeddings),
            entities=words.scorer(self.parts["entities"], "entity", rows),
            as_subject=plain["as_subject"](vectors),
            as_object=plain["as_object"](vectors),
            predicates=words.scorer(self.parts["predicates"], "relation", rows),
        )

    def name_proposals(
        self, heads: Heads, proposals: Proposals, dropout: Dropout
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns log P(word | proposal) [B, N, V], and the detector's log scores [B, N].

        Word 0 is the background.
        """
        features, scores, extra = proposals.features, tf.ones_like(proposals.boxes[..., :1]), 0.0
        if self.reader_options.detections:
            scores = tf.clip_by_value(proposals.scores[..., None], _LEAST_SCORE, 1.0)
            extra = tf.gather(heads.labels, proposals.labels) * tf.sqrt(scores)
        mean, variance = tf.nn.moments(features, -1, keepdims=True)
        features = dropout(
            (features - mean) * tf.math.rsqrt(variance + 1e-5), self.options.dropout_keep_prob
        )
        log_scores = tf.math.log(scores)
        own_shape = geometry.own_shape(proposals.boxes)
        if not self._has(Pairwise.BOX_SHAPES):
            own_shape = tf.zeros_like(own_shape)
        shape = tf.concat([own_shape, 2 * scores - 1, log_scores / 2], -1)
        hidden = heads.features(features, self.feature_dtype) + heads.shape(shape) + extra
        hidden = dropout(tf.nn.gelu(hidden, approximate=True), self.options.dropout_keep_prob)
        logits = heads.entities(hidden)
        logits = tf.where(tf.range(logits.shape[-1]) > 0, logits, heads.background(hidden))
        return logits - tf.reduce_logsumexp(logits, -1, keepdims=True), log_scores[..., 0]

    def pair_geometry(self, heads: Heads, subjects: tf.Tensor, objects: tf.Tensor) -> tf.Tensor:
        """What two boxes [..., 4], which broadcast, add to their pair's state: [..., P]."""
        seen = geometry.pair(subjects, objects, self._has(Pairwise.BOX_SHAPES))
        return heads.geometry(seen if self._has(Pairwise.PAIR_GEOMETRY) else tf.zeros_like(seen))

    def pair_state(
        self, heads: Heads, names: tf.Tensor, subjects: tf.Tensor, objects: tf.Tensor
    ) -> tf.Tensor:
        """A pair's hidden state [..., P], from what both `names` add to it and from both boxes."""
        return tf.nn.relu(names + self.pair_geometry(heads, subjects, objects))

    def call(self, batch: Batch, *, dropout: Dropout, other: OtherWords | None = None) -> Outputs:
        """Matches the text's entities to proposals, and gives the losses of learning that match."""
        proposals, text = batch
        heads = self.heads(other)
        # Chance comes from the edges' draws, so it doesn't depend on how devices share a batch.
        draws = uniform(text.edge_draws, 2 * NEGATIVES + 1)
        log_probs, log_scores = self.name_proposals(heads, proposals, dropout)
        real = proposals.real()
        own = word_columns(log_probs, text.node_images, text.node_words)  # [M, N]

        pairs = _pairs(heads, text, draws[:NEGATIVES])
        if not self._has(Pairwise.UNRELATED_PAIRS):
            pairs = pairs._replace(weights=tf.where(pairs.signs > 0, pairs.weights, 0.0))
        logits = (own + self.prior(text, log_scores)) / self.options.temperature
        usable = tf.gather(real, text.node_images) & (text.node_words > 0)[:, None]
        match = self._match(heads, logits, usable, proposals.boxes, text, pairs)
        match = _Match(*map(tf.stop_gradient, match))

        chance = tf.reshape(draws[NEGATIVES:, :, 0], [-1])
        losses = self._pair_losses(heads, pairs, match, text, chance, dropout)
        losses["pairs/entity_loss"] = _entity_loss(own, log_probs[..., 0], match.final, real, text)
        stages = {"grounding_initial": match.by_names, "grounding_refined": match.final}
        return Outputs(
            losses, {n: tf.argmax(q, 1, output_type=tf.int32) for n, q in stages.items()}
        )

    def prior(self, text: TextGraphs, log_scores: tf.Tensor) -> tf.Tensor:
        """The logits [M, N] of where each node is, whatever its name: the detector's log scores."""
        return tf.gather(log_scores, text.node_images)

    def _has(self, part: int) -> bool:
        return part not in self.options.without

    def _match(
        self,
        heads: Heads,
        logits: tf.Tensor,
        usable: tf.Tensor,
        boxes: tf.Tensor,
        text: TextGraphs,
        pairs: _Pairs,
    ) -> _Match:
        """Matches nodes to proposals by `logits` [M, N], and again with the edges' support."""

        def ends(of_nodes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            """[M, C, ...] to [L, C, 1, ...] and [L, 1, C, ...]."""
            subjects, objects = (tf.gather(of_nodes, end) for end in pairs[:2])
            return subjects[:, :, None], objects[:, None]

        rounds = matching.ROUNDS if self._has(Pairwise.ONE_TO_ONE) else 0
        by_names = final = matching.one_to_one(logits, usable, text, rounds)
        best = matching.candidates(by_names)
        picks = tf.one_hot(best, tf.shape(logits)[1])  # [M, C, N]
        boxes = picks @ tf.gather(boxes, text.node_images)
        states = self.pair_state(heads, pairs.names[:, None, None], *ends(boxes))
        fits = tf.sigmoid(pairs.signs[:, None, None] * heads.related(states)[..., 0])
        fits = tf.where(tf.equal(*ends(best)), 0.0, fits)

        if self._has(Pairwise.EDGE_SUPPORT):
            shares = tf.reduce_sum(picks * by_names[:, None], 2)
            support = matching.support(fits[: tf.size(text.edge_words)], shares, text)
            logits += tf.reduce_sum(picks * support[..., None], 1)
            final = matching.one_to_one(logits, usable, text, rounds)
        fits *= tf.multiply(*ends(tf.reduce_sum(picks * final[:, None], 2)))
        return _Match(by_names, final, boxes, tf.reshape(fits, [-1, matching.CANDIDATES**2]))

    def _pair_losses(
        self,
        heads: Heads,
        pairs: _Pairs,
        match: _Match,
        text: TextGraphs,
        chance: tf.Tensor,
        dropout: Dropout,
    ) -> dict[str, Mean]:
        """On one pair of boxes for each pair of nodes, drawn by how well it fits."""
        totals = tf.cumsum(match.fits, 1)
        chosen = tf.argmax(totals > chance[:, None] * totals[:, -1:], 1, output_type=tf.int32)
        subjects = tf.gather_nd(
            match.boxes, tf.stack([pairs.subjects, chosen // matching.CANDIDATES], 1)
        )
        objects = tf.gather_nd(
            match.boxes, tf.stack([pairs.objects, chosen % matching.CANDIDATES], 1)
        )
        states = self.pair_state(heads, pairs.names, subjects, objects)
        states = dropout(states, self.options.pair_keep_prob)
        weights = tf.where(
            (totals[:, -1] > 0) & (pairs.subjects != pairs.objects), pairs.weights, 0.0
        )
        related = tf.nn.softplus(-pairs.signs * heads.related(states)[:, 0])

        count = tf.size(text.edge_words)
        logits = heads.predicates(states[:count])
        errors = tf.reduce_logsumexp(logits, -1) - tf.gather(logits, text.edge_words, batch_dims=1)
        errors = tf.where(text.edge_words > 0, weights[:count] * errors, 0.0)
        edges = tf.reduce_sum(pairs.weights[:count])
        return {
            "pairs/related_loss": Mean(tf.reduce_sum(weights * related), edges),
            "pairs/predicate_loss": Mean(tf.reduce_sum(errors), edges),
        }

    def regularization(self) -> tf.Tensor:
        """Weight decay on every kernel."""
        kernels = (layer.kernel for layer in self.parts.values())
        return self.options.weight_decay * tf.add_n([tf.nn.l2_loss(each) for each in kernels])


def _pairs(heads: Heads, text: TextGraphs, draws: tf.Tensor) -> _Pairs:
    edges = text.edge_subjects, text.edge_objects, matching.real_edges(text)
    both = zip(edges, matching.unrelated_pairs(text, draws), strict=True)
    subjects, objects, weights = (tf.concat(each, 0) for each in both)
    signs = tf.where(tf.range(tf.size(weights)) < tf.size(text.edge_words), 1.0, -1.0)
    names = tf.gather(tf.gather(heads.as_subject, text.node_words), subjects)
    names += tf.gather(tf.gather(heads.as_object, text.node_words), objects)
    return _Pairs(subjects, objects, weights, signs, names)


def _entity_loss(
    own: tf.Tensor, background: tf.Tensor, matches: tf.Tensor, real: tf.Tensor, text: TextGraphs
) -> Mean:
    """A proposal's target is its share of each entity, and the rest is background."""
    taken = tf.math.unsorted_segment_sum(matches, text.node_images, tf.shape(real)[0])
    targets = matches / tf.gather(tf.maximum(taken, 1.0), text.node_images)
    rest = tf.where(real, tf.maximum(1 - taken, 0.0), 0.0)
    total = tf.reduce_sum(targets * own) + tf.reduce_sum(rest * background)
    return Mean(-total, tf.reduce_sum(tf.cast(text.node_words > 0, tf.float32)))
