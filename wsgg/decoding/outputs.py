"""Triples as the SavedModel returns them, and back to one image at a time."""

from collections.abc import Iterator, Mapping

import numpy as np
import tensorflow as tf

from wsgg.data.scene_graphs import BoxedTriples
from wsgg.decoding.ranking import NOTHING, Triples, take

_CLASSES = ("subject_class", "relation_class", "object_class")
_ATTRIBUTES = ("subject_attribute", "object_attribute")
READABLE = "readable_"  # starts the names of the second list, which some models have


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


def with_words(
    outputs: dict[str, tf.Tensor], words: tf.Tensor, attributes: tf.Tensor | None = None
) -> dict[str, tf.Tensor]:
    """`numeric`'s outputs, with the strings of `words` [V] and of `attributes` in place of ids."""
    tables = dict.fromkeys(_CLASSES, words) | dict.fromkeys(_ATTRIBUTES, attributes)
    return outputs | {
        name: tf.gather(tables[key], ids)
        for name, ids in outputs.items()
        if (key := name.removeprefix(READABLE)) in tables
    }


def by_image(outputs: Mapping[str, tf.Tensor]) -> Iterator[BoxedTriples]:
    """Each image's triples, from a batch of outputs with words."""
    own = {name: value.numpy() for name, value in outputs.items()}
    second = {n.removeprefix(READABLE): own.pop(n) for n in outputs if n.startswith(READABLE)}
    for image in range(len(own["num_relations"])):
        yield _triples(own, image)._replace(readable=_triples(second, image) if second else None)


def _triples(arrays: Mapping[str, np.ndarray], image: int) -> BoxedTriples:
    count = arrays["num_relations"][image]

    def of(name: str) -> np.ndarray:
        return arrays[name][image, :count]

    def texts(name: str) -> list[str]:
        return [word.decode() for word in of(name).tolist()]

    scores = "log_prob", "subject_score", "object_score", "relation_score"
    has_attributes = _ATTRIBUTES[0] in arrays
    triples = list(zip(*map(texts, _CLASSES), strict=True))
    numbers = [of(name) for name in ("subject_box", "object_box", *scores)]
    return BoxedTriples._make([triples, *numbers, None, None, None])._replace(
        pairs=np.stack([of("subject_proposal"), of("object_proposal")], -1),
        attributes=np.array([*map(texts, _ATTRIBUTES)], str).T if has_attributes else None,
    )
