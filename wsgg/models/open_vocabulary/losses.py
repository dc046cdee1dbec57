"""Learning from text with no boxes: match its entities to proposals, and learn that match."""

from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from wsgg.data.batches import Batch, Proposals, TextGraphs
from wsgg.decoding.ranking import take, take_cells
from wsgg.layers.dropout import Dropout
from wsgg.layers.mean import Mean
from wsgg.layers.word_columns import word_columns
from wsgg.layers.word_table import OtherWords
from wsgg.models.base import matching
from wsgg.models.base.model import Outputs
from wsgg.models.open_vocabulary.pairs import End, Ends
from wsgg.utils.boxes import pairwise_iou

if TYPE_CHECKING:
    from wsgg.models.open_vocabulary.model import NamedBoxes, OpenVocabularyModel

_DRAWN = 64  # pairs for each image, that stand for all of its pairs
_ATTRIBUTE_WEIGHT = 0.5  # in the matching
_SAME_BOX, _BOX_WEIGHT = 0.5, 8.0  # an IoU, and its weight in the matching
_NODES = 8  # about an image's, so that losses and their gradients are near 1


def of(
    model: OpenVocabularyModel, batch: Batch, dropout: Dropout, other: OtherWords | None
) -> Outputs:
    """The losses of a batch, each per image, and the proposal that each node is matched to."""
    proposals, text = batch.proposals, _in_own_lists(model, batch.text, other)
    named, ends = (
        model.name_boxes(proposals, dropout),
        model.ends(model.name_vectors, dropout),
    )
    own, prior, seen = (
        word_columns(each, text.node_images, text.node_words)  # [M, N]
        for each in (named.logits, named.seen.prior, named.seen.logits)
    )
    boxes = tf.gather(proposals.boxes, text.node_images)
    nodes = End.of(text.node_words[:, None] + tf.zeros_like(own, tf.int32), boxes, own, seen)
    owners = tf.gather(text.node_images, text.attribute_nodes)
    attributes = word_columns(named.attributes, owners, text.attribute_words)
    attributes = tf.where(text.attribute_words[:, None] > 0, attributes, 0.0)
    attributes = tf.math.unsorted_segment_sum(attributes, text.attribute_nodes, tf.shape(own)[0])

    # Half of the say stays with the detector, so that an early mistake can't confirm itself.
    logits = (tf.math.log_sigmoid(own) + tf.math.log_sigmoid(prior)) / 2
    logits = tf.stop_gradient(logits + _ATTRIBUTE_WEIGHT * attributes) / model.options.temperature
    usable = tf.gather(proposals.real(), text.node_images) & (text.node_words > 0)[:, None]
    # A node that has a box may only be matched to what lies there, the closer the better.
    overlaps = pairwise_iou(text.node_boxes[:, None], boxes, tf)[:, 0]
    usable &= (overlaps >= _SAME_BOX) | tf.reduce_all(text.node_boxes == 0, 1, keepdims=True)
    logits += _BOX_WEIGHT * overlaps
    by_names = matching.one_to_one(logits, usable, text)
    best = matching.candidates(by_names)
    candidates = End(*(take(each, tf.maximum(best, 0)) for each in nodes))
    matches, fits = _with_edges(model, candidates, best, logits, by_names, usable, text)

    images = tf.shape(proposals.counts)[0]
    has_text = tf.math.unsorted_segment_sum(tf.reduce_sum(matches, 1), text.node_images, images) > 0
    # Sigmoid cross-entropy, with `matches` as the targets and 0 for all else.
    everything = tf.reduce_sum(tf.nn.softplus(named.logits), [1, 2])
    totals = {
        "names": tf.reduce_sum(tf.where(has_text, everything, 0.0)) - tf.reduce_sum(matches * own),
        "attributes": -tf.reduce_sum(matches * attributes),
        **_told(model, ends, candidates, fits, text, dropout),
    }
    expected = _expected(model, ends, named, proposals, text, dropout)
    totals["related"] += tf.reduce_sum(tf.where(has_text, expected, 0.0))
    count = _NODES * tf.reduce_sum(tf.cast(has_text, tf.float32))
    stages = {"grounding_initial": by_names, "grounding_refined": matches}
    return Outputs(
        {name: Mean(total, count) for name, total in totals.items()},
        {name: tf.argmax(each, 1, output_type=tf.int32) for name, each in stages.items()},
    )


def _in_own_lists(
    model: OpenVocabularyModel, text: TextGraphs, other: OtherWords | None
) -> TextGraphs:
    """The text with each word's place in the model's names, predicates or attributes, or else 0."""

    def places(ids: tf.Tensor, kind: str) -> tf.Tensor:
        if other is not None:
            ids = tf.gather(tf.maximum(other.trained_ids, 0), ids)
        table = np.array(list(map(model.vocabularies[kind].id, model.vocabulary.words)), np.int32)
        return tf.gather(table, ids)

    return text._replace(
        node_words=places(text.node_words, "names"),
        edge_words=places(text.edge_words, "predicates"),
        attribute_words=places(text.attribute_words, "attributes"),
    )


def _with_edges(
    model: OpenVocabularyModel,
    candidates: End,
    best: tf.Tensor,
    logits: tf.Tensor,
    matches: tf.Tensor,
    usable: tf.Tensor,
    text: TextGraphs,
) -> tuple[tf.Tensor, tf.Tensor]:
    """Matches again, where each edge supports those of its ends' `best` [M, C] boxes that fit it.

    Returns the matches [M, N], and how likely each edge is on each two candidates, [K, C x C].
    """

    def crossed(of_nodes: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        subjects, objects = (
            tf.gather(of_nodes, e) for e in (text.edge_subjects, text.edge_objects)
        )
        return subjects[:, :, None], objects[:, None]

    first, second = (End(*each) for each in zip(*map(crossed, candidates), strict=True))
    plain = Dropout()
    related = model.relate(model.ends(model.name_vectors, plain), first, second, plain)
    fits = tf.exp(related.rate) * _own_predicate(related.outcomes, text)
    fits = tf.stop_gradient(tf.where(tf.equal(*crossed(best)), 0.0, fits))
    picks = tf.one_hot(best, tf.shape(logits)[1])  # [M, C, N]
    for _ in range(2):
        shares = tf.reduce_sum(picks * matches[:, None], 2)
        support = tf.reduce_sum(picks * matching.support(fits, shares, text)[..., None], 1)
        matches = matching.one_to_one(logits + support, usable, text)
    fits *= tf.multiply(*crossed(tf.reduce_sum(picks * matches[:, None], 2)))
    return matches, tf.reshape(fits, [-1, matching.CANDIDATES**2])


def _told(
    model: OpenVocabularyModel,
    ends: list[Ends],
    candidates: End,
    fits: tf.Tensor,
    text: TextGraphs,
    dropout: Dropout,
) -> dict[str, tf.Tensor]:
    """The log likelihood's terms for the edges, each on two boxes drawn by how well they fit."""
    chosen = _pick(fits, text.edge_draws[:, 0])
    subjects = tf.stack([text.edge_subjects, chosen // matching.CANDIDATES], 1)
    objects = tf.stack([text.edge_objects, chosen % matching.CANDIDATES], 1)
    first, second = (End(*(tf.gather_nd(x, at) for x in candidates)) for at in (subjects, objects))
    related = model.relate(ends, first, second, dropout)
    counts = (tf.reduce_sum(fits, 1) > 0) & (text.edge_subjects != text.edge_objects)
    errors = -tf.math.log(_own_predicate(related.outcomes, text) + 1e-9)
    return {
        "related": -tf.reduce_sum(tf.where(counts, related.rate, 0.0)),
        "predicates": tf.reduce_sum(tf.where(counts, errors, 0.0)),
    }


def _expected(
    model: OpenVocabularyModel,
    ends: list[Ends],
    named: NamedBoxes,
    proposals: Proposals,
    text: TextGraphs,
    dropout: Dropout,
) -> tf.Tensor:
    """[B]: how many triples the model expects to be told of each image, over all its named boxes.

    With `_told` it makes a Poisson likelihood, so training raises just what prediction ranks by.
    """
    images = tf.shape(proposals.counts)[0]
    chances = tf.stop_gradient(tf.sigmoid(named.logits))
    # A lattice of draws, shifted by the edges' so that it doesn't depend on how a batch is shared.
    draws = matching.real_edges(text) * text.edge_draws[:, 1]
    owners = tf.gather(text.node_images, text.edge_subjects)
    shifts = tf.math.unsorted_segment_sum(draws, owners, images)[:, None]

    def drawn(stride: float) -> tuple[tf.Tensor, End]:
        steps = np.arange(_DRAWN, dtype=np.float32) + 0.5
        rows = _pick(tf.reduce_sum(chances, 2)[:, None], (steps * stride + shifts) % 1)
        words = _pick(take(chances, rows), (steps * stride * 37.3 + 7 * shifts) % 1)
        logits = (take_cells(each, rows, words) for each in (named.logits, named.seen.logits))
        return rows, End.of(words, take(proposals.boxes, rows), *logits)

    (subjects, first), (objects, second) = drawn(2**0.5 - 1), drawn((5**0.5 - 1) / 2)
    rates = tf.exp(model.relate(ends, first, second, dropout).rate)
    mean = tf.reduce_mean(tf.where(subjects != objects, rates, 0.0), 1)
    return mean * tf.reduce_sum(chances, [1, 2]) ** 2


def _pick(weights: tf.Tensor, draws: tf.Tensor) -> tf.Tensor:
    """A place along the last axis of `weights` [..., L] for each of `draws` [...] in [0, 1)."""
    totals = tf.cumsum(weights, -1)
    return tf.argmax(totals > draws[..., None] * totals[..., -1:], -1, output_type=tf.int32)


def _own_predicate(outcomes: tf.Tensor, text: TextGraphs) -> tf.Tensor:
    """From outcomes [K, ..., O], that of each edge's own predicate; 1 if it isn't a trained one."""
    outcomes = tf.concat([tf.ones_like(outcomes[..., :1]), outcomes], -1)
    return tf.gather(outcomes, text.edge_words, axis=len(outcomes.shape) - 1, batch_dims=1)
