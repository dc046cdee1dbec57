"""Which attribute of a box is worth telling: one that is sure, and that suits the box's name."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from wsgg.data.batches import Proposals
from wsgg.decoding.ranking import take, take_cells
from wsgg.models.open_vocabulary import names
from wsgg.parsing import lexicon

if TYPE_CHECKING:
    from wsgg.models.open_vocabulary.decoder import OpenDecoder

_SURE = 0.7
_PERSON = 0.42  # the likeness to "man", "child" or the like, from which on a name is a person's
_NO_PERSON = 1.5  # the lead in logits that a box's name needs over those
_AGES = lexicon.listed("young younger older elderly adult baby")


def told(
    decoder: OpenDecoder, proposals: Proposals, rows: tf.Tensor, words: tf.Tensor
) -> tf.Tensor:
    """The attribute [B, K] of each of these proposals with these names, or 0 for none."""
    scores, found = tf.math.top_k(decoder.name_boxes(proposals).attributes, 1)
    scores, found = take(scores[..., 0], rows), take(found[..., 0], rows)
    is_told = (scores > np.log(_SURE)) & (words > 0) & _suits(decoder, found, words)
    return tf.where(is_told & ~_may_be_person(decoder, proposals, rows, words), found, 0)


def _may_be_person(
    decoder: OpenDecoder, proposals: Proposals, rows: tf.Tensor, words: tf.Tensor
) -> tf.Tensor:
    """By the box or by its name. A colour would be taken for that of the skin."""
    people = decoder.model.people_vectors
    as_person = take(tf.reduce_max(names.detect(proposals, people).logits, 2), rows)
    as_named = take_cells(decoder.name_logits(proposals)[1].logits, rows, words)
    is_alike = (decoder.likeness(words, people) >= _PERSON) & names.have_vectors(people)
    is_listed = _are_of(decoder.vocabulary.words, lexicon.PEOPLE | lexicon.BODY_PARTS)
    is_person = tf.reduce_any(is_alike, 2) | tf.gather(is_listed, words)
    return is_person | (as_person >= as_named - _NO_PERSON)


def _suits(decoder: OpenDecoder, found: tf.Tensor, words: tf.Tensor) -> tf.Tensor:
    """Not "grassy grass", a "young bicycle", or more than a colour for a name never trained."""
    attributes, things = decoder.attributes, decoder.vocabulary.words
    _, stems = np.unique([word[:4] for word in (*attributes, *things)], return_inverse=True)
    own, theirs = np.split(stems.astype(np.int32), [len(attributes)])
    is_colour, is_age = (tf.gather(_are_of(attributes, k), found) for k in (lexicon.COLOURS, _AGES))
    suits = tf.gather(own, found) != tf.gather(theirs, words)
    suits &= is_colour | (tf.gather(decoder.trained_ids, words) > 0)
    return suits & (~is_age | tf.gather(_are_of(things, lexicon.ANIMATE), words))


def _are_of(phrases: Sequence[str], kind: frozenset[str]) -> np.ndarray:
    """By the last word of each, with or without a plural s."""
    lasts = (phrase.rpartition(" ")[2] for phrase in phrases)
    return np.array([last in kind or last.removesuffix("s") in kind for last in lasts])
