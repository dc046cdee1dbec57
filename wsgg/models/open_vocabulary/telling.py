"""The list for people: one name for each thing, and first what a caption would tell.

The whole list's score is the chance that someone would mention just that triple, which is small.
Here it is the chance that the triple is true.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.decoding.ranking import NOTHING, Triples, best, repeats, take, take_cells
from wsgg.layers import geometry
from wsgg.layers.dropout import Dropout
from wsgg.layers.linear import product
from wsgg.models.base.pair_decoder import NamedPairs
from wsgg.models.open_vocabulary import names, predicates
from wsgg.models.open_vocabulary.pairs import RELATED, TELLING
from wsgg.utils.boxes import pairwise_iou

if TYPE_CHECKING:
    from wsgg.models.open_vocabulary.decoder import OpenDecoder

_THINGS, _TRIPLES = 28, 100
_SAME_BOX, _OVERLAP, _NEARLY = 0.85, 0.3, 1.0  # IoU, IoU, and a difference of logits
_AKIN = 0.35  # the cosine of two names for about the same, such as "cup" and "mug"
_TRUST = 0.5  # in what training adds
_BY_RARITY, _SURE_BY_SIZE, _BY_AGREEMENT = 0.3, 0.25, 2.5
# The logits at which a name and a relation are as likely true as not, and their slopes there.
_NAME_EVEN, _NAME_SLOPE, _RELATED_EVEN, _RELATED_SLOPE = -3.3, 1.5, -1.9, 1.5
_HOLDS_BY_SIZE, _HOLDS_BY_CAPTIONS = 0.25, 0.5
_BY_PREDICATE = 0.25  # Its rivals are mostly true too.
_SPECIFIC = 1.7  # the favour that a predicate has over one that others imply
_BESIDE = ("next to", "beside", "near", "by", "with", "in front of", "behind")
_LARGE = 0.07  # of the picture
# What a pair's place in the list depends on, beside its being true.
_BY_CAPTIONS, _BY_SIZE, _BY_TRAINING = 0.35, 0.14, 0.3


class _Things(NamedTuple):
    """An image's distinct things, each [B, K]."""

    rows: tf.Tensor  # proposals
    words: tf.Tensor
    sure: tf.Tensor  # log P(the name is right)
    mentioned: tf.Tensor  # what training adds to log P(a description names it)


def triples(decoder: OpenDecoder, proposals: Proposals) -> Triples:
    """Each image's most telling pairs of things, each with its safest predicate."""
    rows, words, sure, mentioned = _things(decoder, proposals)
    things = decoder.end(proposals, rows, words)
    related = decoder.model.relate(decoder.folded, *things.crossed(things), Dropout())
    # Training has a say only on names that it saw: on others its guesses are wild.
    is_trained = tf.gather(decoder.trained_ids, words) > 0
    is_trained = is_trained[:, :, None] & is_trained[:, None]
    areas = geometry.log_area(things.boxes)
    holds = related.starters[..., RELATED]
    holds += tf.where(is_trained, _TRUST * tf.nn.relu(related.rate - holds), 0.0)
    # Annotators seldom say what is plain to see, such as that a man is in a field.
    told = related.starters[..., TELLING]
    holds += _HOLDS_BY_SIZE * areas[:, None] + _HOLDS_BY_CAPTIONS * tf.clip_by_value(
        told + 1, 0, 1.5
    )
    holds = tf.math.log_sigmoid(_RELATED_SLOPE * (holds - _RELATED_EVEN))
    holds = tf.maximum(holds, _side_by_side(decoder, things.boxes, related.untrained))
    true = sure[:, :, None] + sure[:, None] + holds

    own = _BY_SIZE * areas + _BY_TRAINING * mentioned
    worth = (
        own[:, :, None] + own[:, None] + tf.where(is_trained, _BY_TRAINING * related.learnt, 0.0)
    )
    worth += _BY_CAPTIONS * tf.math.log_sigmoid(told)
    is_pair = rows[..., None] != rows[:, None]
    order, first, second = best(tf.where(is_pair, true + worth, NOTHING), _TRIPLES)

    pairs = NamedPairs(*(take(of, end) for end in (first, second) for of in (rows, words)))
    chosen = decoder.relate(proposals, pairs)
    trust = _TRUST * tf.cast(take_cells(is_trained, first, second), tf.float32)[..., None]
    outcomes = trust * chosen.outcomes + (1 - trust) * chosen.untrained
    fits, kinds = _safest(decoder, decoder.advised(pairs, decoder.as_words(outcomes)))
    scores = take_cells(true, first, second) + _BY_PREDICATE * fits
    found = Triples(
        log_prob=tf.where(order > NOTHING, scores, NOTHING),
        **pairs._asdict(),
        predicates=kinds,
        subject_scores=tf.exp(take(sure, first)),
        predicate_scores=tf.exp(fits),
        object_scores=tf.exp(take(sure, second)),
    )
    _, ranks = tf.math.top_k(order + _BY_PREDICATE * fits, _TRIPLES)
    return Triples(*(take(field, ranks) for field in found))


def _side_by_side(decoder: OpenDecoder, boxes: tf.Tensor, outcomes: tf.Tensor) -> tf.Tensor:
    """[B, K, K]: log P(related) of two large things that touch, if "next to" or the like fits them.

    That is true whether or not anyone would annotate it, and is what many a portrait is about.
    """
    lists = decoder.model.vocabularies
    words = [*lists["forms"].words[1:], *lists["starters"].words[1:]]
    is_beside = np.array([[word.endswith(_BESIDE)] for word in words], np.float32)
    fits = product(outcomes, tf.constant(is_beside))[..., 0]
    first, second = boxes[:, :, None], boxes[:, None]
    shared = tf.minimum(first[..., 2:], second[..., 2:]) - tf.maximum(
        first[..., :2], second[..., :2]
    )
    areas = tf.exp(geometry.log_area(boxes))
    smaller = tf.minimum(areas[:, :, None], areas[:, None])
    is_close = (shared[..., 0] > 0.2) & (shared[..., 1] > -0.05) & (smaller > _LARGE)
    is_close &= tf.reduce_prod(tf.nn.relu(shared), -1) < smaller / 2
    return tf.where(is_close, 0.5 * tf.math.log(fits + 1e-9), NOTHING)


def _safest(decoder: OpenDecoder, log_probs: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Each pair's log P(predicate) and that predicate, [B, T]: "on", unless "lying on" is clear."""
    ids = np.flatnonzero(decoder.is_predicate).astype(np.int32)
    implied = predicates.implied([decoder.vocabulary.words[each] for each in ids])
    true = product(tf.exp(tf.gather(log_probs, ids, axis=2)), tf.constant(implied))
    bonus = np.where(implied.sum(axis=0) > 1, 1, _SPECIFIC).astype(np.float32)
    chosen = tf.argmax(true * bonus, 2, output_type=tf.int32)
    chances = tf.clip_by_value(tf.gather(true, chosen, batch_dims=2), 1e-9, 1.0)
    return tf.math.log(chances), tf.gather(ids, chosen)


def _things(decoder: OpenDecoder, proposals: Proposals) -> _Things:
    """Gives each box its best name, and keeps one box of each thing."""
    logits, seen = decoder.name_logits(proposals)
    added = (logits - seen.prior) / names.GAIN
    # The detector overrates rare words: it would call a dog a bear sooner than a bear a dog.
    fits = seen.logits + _TRUST * added - _BY_RARITY * decoder.rarities
    fits = tf.where(decoder.is_object, fits, 2 * names.ABSENT)
    scores = tf.where(proposals.real(), tf.reduce_max(fits, 2), NOTHING)
    scores, rows = tf.math.top_k(scores, tf.shape(scores)[1])
    fits, boxes = take(fits, rows), take(proposals.boxes, rows)
    words = tf.argmax(fits, 2, output_type=tf.int32)

    # [B, i, j]: whether box i repeats box j, by its place or by fitting j's name nearly as well.
    fits_other = tf.gather(fits, words, axis=2, batch_dims=1) > scores[..., None] - _NEARLY
    overlaps = pairwise_iou(boxes, boxes, tf)
    same = (overlaps > _SAME_BOX) | ((overlaps > _OVERLAP) & fits_other)
    scores, _, kept = best(tf.where(repeats(same), NOTHING, scores)[:, None], _THINGS)
    rows, words, fits, boxes = (take(each, kept) for each in (rows, words, fits, boxes))

    # That a thing is seldom mentioned may give it another name, but doesn't make it doubtful.
    scores += _TRUST * tf.nn.relu(-take_cells(added, rows, words))
    scores += _SURE_BY_SIZE * geometry.log_area(boxes)
    sure = _NAME_SLOPE * (scores - _NAME_EVEN) + _BY_AGREEMENT * _agreement(decoder, fits, words)
    mentioned = tf.math.log_sigmoid(logits) - tf.math.log_sigmoid(seen.prior)
    return _Things(rows, words, tf.math.log_sigmoid(sure), take_cells(mentioned, rows, words))


def _agreement(decoder: OpenDecoder, fits: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    """[B, K]: the log of the share of a box's likely names that are akin to its best one.

    Between "cup" and "mug" there is no doubt. Between "cat" and "jug" there is.
    """
    is_akin = decoder.likeness(words, decoder.vectors) > _AKIN
    return tf.math.log(tf.reduce_sum(tf.where(is_akin, tf.nn.softmax(2 * fits), 0.0), 2) + 1e-9)
