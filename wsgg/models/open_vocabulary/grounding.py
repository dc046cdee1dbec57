"""Finds what a caption mentions, by asking all of the detector's boxes about its very words."""

from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf
from PIL import Image

from wsgg.data import batches
from wsgg.data.features import Features
from wsgg.data.scene_graphs import TextGraph, split_node
from wsgg.detectors.owl.detector import OwlVit
from wsgg.layers import geometry, queries
from wsgg.layers.dropout import Dropout
from wsgg.models.base.grounder import Located
from wsgg.models.open_vocabulary import names
from wsgg.parsing import inflection, lexicon
from wsgg.utils.boxes import pairwise_iou

if TYPE_CHECKING:
    from wsgg.models.open_vocabulary.model import OpenVocabularyModel

# All are in the detector's logits.
_BY_TRAINING, _BY_SIZE, _BY_EDGES, _TAKEN = 0.15, 0.12, 1.0, 0.5
_OF_A_KIND = 0.8  # how far behind the best a box may be, to count for a plural
_ABSENT, _EVEN = -4.0, -3.0  # under which a thing isn't there, and at which its score is a half
_NAME_SHARE = 0.35  # of a query; the rest is the name with its attributes
_PERSON_SHARE = 0.3  # of a person's logits. "Skier" alone often finds the skis.
_SHARPNESS = 2.5  # turns logits into the chances that each box is the one
_SAME_BOX, _AS_GOOD = 0.7, 0.5  # IoU


def locate(
    model: OpenVocabularyModel, detector: OwlVit, picture: Image.Image, graph: TextGraph
) -> list[Located]:
    """Each entity's box and score. A plural gets the box around all of its kind."""
    if not graph.nodes:
        return []
    (found, proposals), nodes = detector.every_box(picture), list(map(split_node, graph.nodes))
    given, singulars = [name for name, _ in nodes], [inflection.singular(n) for n, _ in nodes]
    texts = [*given, *singulars, *(" ".join([*attributes, name]) for name, attributes in nodes)]
    person, *vectors = detector.name_queries(["person", *texts])
    plain, single, described = np.split(np.array(vectors), 3)
    mixed = _NAME_SHARE * plain + (1 - _NAME_SHARE) * described
    mixed /= np.linalg.norm(mixed, axis=1, keepdims=True)
    logits, *others = (queries.logits(found.features, each).T for each in (mixed, plain, single))
    learnt = _learnt(model, found, proposals, singulars)
    presence = (np.max([logits, *others], axis=0) + learnt.clip(0)).max(axis=1)
    is_person = np.array([name.rpartition(" ")[2] in lexicon.PEOPLE for name in singulars])
    as_person = queries.logits(found.features, person[None]).T
    logits += _PERSON_SHARE * is_person[:, None] * (as_person - logits)

    is_one = np.array(given) == np.array(singulars)
    sizes = _BY_SIZE * geometry.log_area(found.boxes).numpy()
    fits = logits + _BY_TRAINING * learnt + sizes
    overlaps = pairwise_iou(found.boxes, found.boxes)
    chosen = _one_each(_with_edges(fits, found.boxes, overlaps, graph, is_one), overlaps, is_one)
    located = []
    for node, own in enumerate(logits - sizes):  # The small ones of a kind score low.
        boxes = found.boxes[[chosen[node]] if is_one[node] else own >= own.max() - _OF_A_KIND]
        box = [*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist()]
        score = float(1 / (1 + np.exp(names.GAIN * (_EVEN - presence[node]))))
        located.append(Located(box if presence[node] > _ABSENT else None, score))
    return located


def _learnt(
    model: OpenVocabularyModel, found: Features, own: Features, words: list[str]
) -> np.ndarray:
    """[M, boxes]: what training adds for each word, on the proposal that is nearest to each box."""
    ids = np.array(list(map(model.vocabularies["names"].id, words)))
    if not ids.any():
        return np.zeros((len(words), len(found.boxes)))
    proposals = tf.nest.map_structure(tf.constant, batches.stack([own], 1, len(own.boxes)))
    named = model.name_boxes(proposals, Dropout())
    added = (named.logits - named.seen.prior)[0].numpy() / names.GAIN
    nearest = pairwise_iou(found.boxes, own.boxes).argmax(axis=1)
    return np.where(ids[:, None] > 0, added[nearest][:, ids].T, 0.0)


def _with_edges(
    fits: np.ndarray, boxes: np.ndarray, overlaps: np.ndarray, graph: TextGraph, is_one: np.ndarray
) -> np.ndarray:
    """What someone wears or has lies in their box. That tells which man is in the red shirt."""
    sides = np.minimum(boxes[:, None, 2:], boxes[:, 2:]) - np.maximum(
        boxes[:, None, :2], boxes[:, :2]
    )
    holds = sides.clip(0).prod(axis=2) / np.maximum(
        (boxes[:, 2:] - boxes[:, :2]).prod(axis=1), 1e-6
    )
    holds *= overlaps < 0.9
    shares, fits = tf.nn.softmax(3 * fits).numpy(), fits.copy()
    for s, predicate, o in graph.edges:
        if is_one[s] and is_one[o] and inflection.natural(predicate) in ("wearing", "has"):
            fits[s] += _BY_EDGES * holds @ shares[o]
            fits[o] += _BY_EDGES * shares[s] @ holds
    return fits


def _one_each(fits: np.ndarray, overlaps: np.ndarray, is_one: np.ndarray) -> np.ndarray:
    """Each entity's box. The surest choose first, and the others would rather have another."""
    chosen, is_taken = np.zeros(len(fits), int), np.zeros(len(overlaps), bool)
    is_as_good = overlaps > _AS_GOOD
    for node in np.argsort(-fits.max(axis=1)):
        chances = tf.nn.softmax(_SHARPNESS * (fits[node] - _TAKEN * is_taken)).numpy()
        # A box stands for all that lie about where it does. Its own chance settles a near tie.
        chosen[node] = (is_as_good @ chances + 0.1 * chances).argmax()
        is_taken |= is_one[node] & (overlaps[chosen[node]] > _SAME_BOX)
    return chosen
