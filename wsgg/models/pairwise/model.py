"""The improved recipe as it is trained: docs/improved.md. pair_decoder.py predicts.

Each step matches the text's entities to proposals with the model as it is, and then learns from
those matches what each proposal is, and whether and how each two are related.
"""

from typing import NamedTuple

import keras
import numpy as np
import tensorflow as tf

from wsgg.data import detections
from wsgg.data.batches import Batch, Proposals, TextGraphs
from wsgg.data.vocabulary import Vocabulary
from wsgg.layers.dropout import Dropout, uniform
from wsgg.layers.linear import Affine, dense
from wsgg.layers.word_table import OtherWords, Words
from wsgg.models.base.generator import TextModel
from wsgg.models.base.model import Outputs
from wsgg.models.cap2sg import grounding
from wsgg.models.cap2sg.losses import Mean
from wsgg.models.pairwise import geometry, matching
from wsgg.protos import model_pb2

NEGATIVES = 3  # per edge
# Adam moves every weight equally fast. These have further to go than a kernel's.
_BIAS_SPEED, _LABEL_SPEED = 5.0, 4.0
_VECTOR_LENGTH = 3.0
_TYPICAL_ROWS = 32 * 20


class Heads(NamedTuple):
    """The weights, joined with one vocabulary's vectors."""

    features: Affine
    shape: Affine
    labels: tf.Tensor  # [buckets, H]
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


class Pairwise(TextModel):
    def __init__(
        self, options: model_pb2.Cap2SG, vocabulary: Vocabulary, feature_width: int, detected: bool
    ) -> None:
        """If `detected`, the features end in the detector's columns."""
        super().__init__(options, vocabulary, feature_width + detections.WIDTH * detected)
        self.detected, width = detected, options.preprocess_options.embedding_dims
        hidden, paired = options.pair_options.hidden_units, options.pair_options.pair_units
        self._centre = vocabulary.vectors[1:].mean(axis=0).astype(np.float32)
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
        self.labels = keras.layers.Embedding(
            detections.BUCKETS if detected else 1, hidden, "zeros", name="labels"
        )
        self.labels.build()
        self.built = True

    def heads(self, other: OtherWords | None = None, rows: float = _TYPICAL_ROWS) -> Heads:
        vectors, biases = self.words.lookup(other)
        vectors = _VECTOR_LENGTH * tf.math.l2_normalize(vectors - self._centre, -1, 1e-6)
        words = Words(vectors, {role: _BIAS_SPEED * bias for role, bias in biases.items()})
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
        """log P(word | proposal) [B, N, V], word 0 being background; the detector's log scores."""
        features, scores, extra = proposals.features, tf.ones_like(proposals.boxes[..., :1]), 0.0
        if self.detected:
            features, labels, scores = detections.split(features)
            extra = tf.gather(heads.labels, labels) * tf.sqrt(scores)
        mean, variance = tf.nn.moments(features, -1, keepdims=True)
        features = dropout(
            (features - mean) * tf.math.rsqrt(variance + 1e-5), self.options.dropout_keep_prob
        )
        log_scores = tf.math.log(scores)
        shape = tf.concat([geometry.own_shape(proposals.boxes), 2 * scores - 1, log_scores / 2], -1)
        hidden = heads.features(features, self.feature_dtype) + heads.shape(shape) + extra
        hidden = dropout(tf.nn.gelu(hidden, approximate=True), self.options.dropout_keep_prob)
        logits = heads.entities(hidden)
        logits = tf.where(tf.range(logits.shape[-1]) > 0, logits, heads.background(hidden))
        return logits - tf.reduce_logsumexp(logits, -1, keepdims=True), log_scores[..., 0]

    def call(self, batch: Batch, *, dropout: Dropout, other: OtherWords | None = None) -> Outputs:
        proposals, text = batch
        heads = self.heads(other)
        # Chance comes from the edges' draws, so it doesn't depend on how devices share a batch.
        draws = uniform(text.edge_draws, 2 * NEGATIVES + 1)
        log_probs, log_scores = self.name_proposals(heads, proposals, dropout)
        real = tf.range(tf.shape(log_scores)[1]) < proposals.counts[:, None]
        own = grounding.word_columns(log_probs, text.node_images, text.node_words)  # [M, N]

        pairs = _pairs(heads, text, draws[:NEGATIVES])
        logits = (own + self.prior(text, log_scores)) / self.options.pair_options.temperature
        usable = tf.gather(real, text.node_images) & (text.node_words > 0)[:, None]
        match = _match(heads, logits, usable, proposals.boxes, text, pairs)
        match = _Match(*map(tf.stop_gradient, match))

        chance = tf.reshape(draws[NEGATIVES:, :, 0], [-1])
        losses = self._pair_losses(heads, pairs, match, text, chance, dropout)
        losses["pairs/entity_loss"] = _entity_loss(own, log_probs[..., 0], match.final, real, text)
        stages = {"grounding_initial": match.by_names, "grounding_refined": match.final}
        return Outputs(
            losses, {n: tf.argmax(q, 1, output_type=tf.int32) for n, q in stages.items()}
        )

    def prior(self, text: TextGraphs, log_scores: tf.Tensor) -> tf.Tensor:
        """[M, N]: where an entity is, whatever its name."""
        return tf.gather(log_scores, text.node_images)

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
        states = pair_state(heads, pairs.names, subjects, objects)
        states = dropout(states, self.options.pair_options.pair_keep_prob)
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

    def loss_weight(self, name: str) -> float:
        return 1.0

    def regularization(self) -> tf.Tensor:
        kernels = (layer.kernel for layer in self.parts.values())
        return self.options.weight_decay * tf.add_n([tf.nn.l2_loss(each) for each in kernels])


def pair_state(
    heads: Heads, names: tf.Tensor, subjects: tf.Tensor, objects: tf.Tensor
) -> tf.Tensor:
    """[..., P], from what both names add and from both boxes."""
    return tf.nn.relu(names + heads.geometry(geometry.pair(subjects, objects)))


def _pairs(heads: Heads, text: TextGraphs, draws: tf.Tensor) -> _Pairs:
    edges = text.edge_subjects, text.edge_objects, matching.real_edges(text)
    both = zip(edges, matching.unrelated_pairs(text, draws), strict=True)
    subjects, objects, weights = (tf.concat(each, 0) for each in both)
    signs = tf.where(tf.range(tf.size(weights)) < tf.size(text.edge_words), 1.0, -1.0)
    names = tf.gather(tf.gather(heads.as_subject, text.node_words), subjects)
    names += tf.gather(tf.gather(heads.as_object, text.node_words), objects)
    return _Pairs(subjects, objects, weights, signs, names)


def _match(
    heads: Heads,
    logits: tf.Tensor,
    usable: tf.Tensor,
    boxes: tf.Tensor,
    text: TextGraphs,
    pairs: _Pairs,
) -> _Match:
    def ends(of_nodes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """[M, C, ...] to [L, C, 1, ...] and [L, 1, C, ...]."""
        return tf.gather(of_nodes, pairs.subjects)[:, :, None], tf.gather(of_nodes, pairs.objects)[
            :, None
        ]

    by_names = matching.one_to_one(logits, usable, text)
    best = matching.candidates(by_names)
    picks = tf.one_hot(best, tf.shape(logits)[1])  # [M, C, N]
    boxes = picks @ tf.gather(boxes, text.node_images)
    related = heads.related(pair_state(heads, pairs.names[:, None, None], *ends(boxes)))[..., 0]
    fits = tf.where(tf.equal(*ends(best)), 0.0, tf.sigmoid(pairs.signs[:, None, None] * related))

    shares = tf.reduce_sum(picks * by_names[:, None], 2)
    support = matching.support(fits[: tf.size(text.edge_words)], shares, text)
    final = matching.one_to_one(logits + tf.reduce_sum(picks * support[..., None], 1), usable, text)
    fits *= tf.multiply(*ends(tf.reduce_sum(picks * final[:, None], 2)))
    return _Match(by_names, final, boxes, tf.reshape(fits, [-1, matching.CANDIDATES**2]))


def _entity_loss(
    own: tf.Tensor, background: tf.Tensor, matches: tf.Tensor, real: tf.Tensor, text: TextGraphs
) -> Mean:
    """A proposal's target is its share of each entity, and the rest is background."""
    taken = tf.math.unsorted_segment_sum(matches, text.node_images, tf.shape(real)[0])
    targets = matches / tf.gather(tf.maximum(taken, 1.0), text.node_images)
    rest = tf.where(real, tf.maximum(1 - taken, 0.0), 0.0)
    total = tf.reduce_sum(targets * own) + tf.reduce_sum(rest * background)
    return Mean(-total, tf.reduce_sum(tf.cast(text.node_words > 0, tf.float32)))
