"""Triples as the SavedModel returns them, and back to one image at a time."""

from collections.abc import Iterator, Mapping

import numpy as np
import tensorflow as tf

from wsgg.data.scene_graphs import BoxedTriples
from wsgg.decoding.ranking import NOTHING, Triples, take

_CLASSES = ("subject_class", "relation_class", "object_class")


def numeric(triples: Triples, boxes: tf.Tensor) -> dict[str, tf.Tensor]:
    """The outputs with ids for words, which XLA can compute. All is zero past num_relations."""
    found = triples.log_prob > NOTHING
    outputs = {
        "log_prob": triples.log_prob,
        "subject_class": triples.subjects,
        "relation_class": triples.predicates,
        "object_class": triples.objects,
        "subject_score": triples.subject_scores,
        "relation_score": triples.predicate_scores,
        "object_score": triples.object_scores,
        "subject_proposal": triples.subject_proposals,
        "object_proposal": triples.object_proposals,
    }
    outputs = {
        name: tf.where(found, value, tf.zeros_like(value)) for name, value in outputs.items()
    }
    for role in "subject", "object":
        own = take(boxes, outputs[f"{role}_proposal"])
        outputs[f"{role}_box"] = tf.where(found[..., None], own, 0.0)
    return outputs | {"num_relations": tf.reduce_sum(tf.cast(found, tf.int32), 1)}


def with_words(outputs: dict[str, tf.Tensor], words: tf.Tensor) -> dict[str, tf.Tensor]:
    """`numeric`'s outputs, with the strings of `words` [V] in place of ids."""
    return outputs | {name: tf.gather(words, outputs[name]) for name in _CLASSES}


def by_image(outputs: Mapping[str, tf.Tensor]) -> Iterator[BoxedTriples]:
    """Each image's triples, from a batch of outputs with words."""
    arrays = {name: value.numpy() for name, value in outputs.items()}
    arrays["pairs"] = np.stack([arrays["subject_proposal"], arrays["object_proposal"]], -1)
    scores = "log_prob", "subject_score", "object_score", "relation_score"
    numbers = "subject_box", "object_box", *scores, "pairs"
    for image, count in enumerate(arrays["num_relations"]):
        words = (map(bytes.decode, arrays[name][image, :count].tolist()) for name in _CLASSES)
        triples = list(zip(*words, strict=True))
        yield BoxedTriples(triples, *(arrays[name][image, :count] for name in numbers))
