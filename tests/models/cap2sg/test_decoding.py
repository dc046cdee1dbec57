"""The batched searches against plain loops over one image, on seeded random cases."""

import itertools
import math

import numpy as np
import pytest
import tensorflow as tf

from tests import support
from wsgg.decoding.ranking import Detections, Triples
from wsgg.layers.linear import Affine
from wsgg.models.base.model import compiled
from wsgg.models.cap2sg import beam, duplicates, nms, triples
from wsgg.utils.boxes import pairwise_iou

IMAGES = 12


def run(function, *inputs):
    inputs = tf.nest.map_structure(tf.constant, inputs)
    return tf.nest.map_structure(lambda value: value.numpy(), compiled(function)(*inputs))


def probabilities(rng, proposals, words):
    values = rng.dirichlet(np.full(words, 0.6), (IMAGES, proposals)).astype(np.float32)
    return values * (np.arange(words) > 0)


def overlaps(rng, proposals):
    boxes = support.random_boxes(rng, IMAGES * proposals).reshape(IMAGES, proposals, 4)
    return pairwise_iou(boxes, boxes)


def listed(ranked, image):
    """(score, subject proposal, object proposal, subject, predicate, object) of what was found."""
    rows = zip(*(field[image].tolist() for field in ranked[:6]), strict=True)
    return [row for row in rows if row[0] > -math.inf]


def assert_same(actual, expected):
    assert [row[1:] for row in actual] == [row[1:] for row in expected]
    assert [row[0] for row in actual] == pytest.approx([row[0] for row in expected], abs=1e-4)


def test_iou_by_hand():
    boxes = np.array([[0, 0, 0.5, 0.5], [0, 0.25, 0.5, 0.75], [0.6, 0.6, 0.6, 0.9]])
    np.testing.assert_allclose(pairwise_iou(boxes, boxes), [[1, 1 / 3, 0], [1 / 3, 1, 0], [0] * 3])


@pytest.mark.parametrize(
    ("proposals", "words", "per_word", "total"), [(9, 6, 2, 7), (7, 30, 100, 12), (2, 3, 4, 50)]
)
def test_nms(proposals, words, per_word, total):
    rng = np.random.default_rng(total)
    scores, iou = probabilities(rng, proposals, words), overlaps(rng, proposals)
    found = run(lambda *inputs: nms.detect(*inputs, 0.05, 0.3, per_word, total), scores, iou)
    for image in range(IMAGES):
        expected = []
        for word in range(words):
            kept = []
            for box in np.argsort(-scores[image, :, word]):
                if scores[image, box, word] > 0.05 and (iou[image, box, kept] <= 0.3).all():
                    kept.append(box)
            expected += [(scores[image, box, word], box, word) for box in kept[:per_word]]
        rows = zip(found.scores[image], found.proposals[image], found.words[image], strict=True)
        assert_same([row for row in rows if row[0] > 0], sorted(expected, reverse=True)[:total])


@pytest.mark.parametrize(
    ("proposals", "detected", "threshold", "per_pair", "total"),
    [(5, 9, 0.0, 3, 20), (20, 6, 0.1, 2, 15), (3, 3, 0.0, 50, 100), (1, 4, 0.0, 5, 10)],
)
def test_triple_search(proposals, detected, threshold, per_pair, total):
    rng = np.random.default_rng(total)
    scores = -np.sort(-rng.random((IMAGES, detected), np.float32))
    scores[np.arange(detected) >= np.arange(IMAGES)[:, None]] = -np.inf
    places = rng.integers(proposals, size=scores.shape, dtype=np.int32)
    detections = Detections(places, rng.integers(1, 99, scores.shape, dtype=np.int32), scores)
    as_subject, as_object = (probabilities(rng, proposals, 8) for _ in range(2))
    found = run(
        lambda *inputs: triples.search(*inputs, threshold, per_pair, total),
        *(detections, as_subject, as_object),
    )
    for image in range(IMAGES):
        own = [row for row in zip(*(f[image] for f in detections), strict=True) if row[2] > 0]
        expected = []
        for (i, subject, first), (j, object_, second) in itertools.product(own, own):
            both = np.minimum(as_subject[image, i], as_object[image, j])
            for k in np.argsort(-both)[:per_pair]:
                if i != j and both[k] > threshold:
                    score = np.log(np.maximum([first, second, both[k]], 1e-6)).sum()
                    expected.append((score, i, j, subject, k, object_))
        # Two detections each of two proposals can tie, so compare the scores and then the members.
        actual, expected = listed(found, image), sorted(expected, reverse=True)
        assert [r[0] for r in actual] == pytest.approx([r[0] for r in expected[:total]], abs=1e-4)
        assert {row[1:] for row in actual} <= {row[1:] for row in expected}


def plain_beam_search(subject_gates, object_gates, language, beams, scoring):
    def advance(gates, cell):
        input_, candidate, forget, output = np.split(gates, 4)
        cell = cell / (1 + np.exp(-forget - 1)) + np.tanh(candidate) / (1 + np.exp(-input_))
        return np.tanh(cell) / (1 + np.exp(-output)), cell

    def apply(affine, hidden):
        return hidden @ affine.kernels[0] + affine.bias

    paths = [(0.0, (), subject_gates + language.start_gates, 0.0)]
    for step in range(3):
        extended = []
        for total, words, gates, cell in paths:
            hidden, cell = advance(gates, cell)
            odds = np.exp(
                apply(language.predicate_logits if step == 2 else language.entity_logits, hidden)
            )
            for word in range(1, len(odds)):
                gates = hidden @ language.hidden_kernel + language.word_gates[word]
                score = total + math.log(max(odds[word] / odds.sum(), 1e-6))
                extended.append((score, (*words, word), gates + (step == 0) * object_gates, cell))
        paths = sorted(extended, key=lambda path: -path[0])[:beams]
    for total, (subject, object_, predicate), gates, cell in paths:
        real = -np.logaddexp(0, -apply(language.triple_logit, advance(gates, cell)[0])[0])
        yield scoring.words * total + scoring.real * real, subject, predicate, object_


@pytest.mark.parametrize(
    ("words", "beams", "scoring"), [(7, 4, (1, 0)), (6, 1, (1, 0.2)), (3, 10, (0, 1))]
)
def test_beam_search(words, beams, scoring):
    rng = np.random.default_rng(words)
    scoring, slots = beam.Scoring(*scoring), 40

    def normal(*shape):
        return rng.normal(size=shape).astype(np.float32)

    heads = [Affine([normal(5, width)], normal(width)) for width in (words, words, 1)]
    language = beam.Language(normal(20), normal(words, 20), normal(5, 20), *heads)
    gates = normal(IMAGES, 6, 20)
    ends = rng.integers(6, size=(2, IMAGES, slots), dtype=np.int32)
    scores = np.where(np.arange(slots) < 4 * np.arange(IMAGES)[:, None], 0, -np.inf).astype("f")
    initial = Triples(scores, *ends, *[scores] * 6)
    choices = beam.Choices(*[np.arange(words) > 0] * 2)
    found = run(
        lambda *given: beam.refine(*given, beams, scoring, choices), initial, gates, language
    )
    for image in range(IMAGES):
        expected = [
            (score, i, j, *triple)
            for i, j in dict.fromkeys(row[1:3] for row in listed(initial, image))
            for score, *triple in plain_beam_search(*gates[image, [i, j]], language, beams, scoring)
        ]
        assert_same(listed(found, image), expected)


@pytest.mark.parametrize(("words", "size", "total"), [(2, 60, 25), (3, 8, 20)])
def test_duplicate_removal(words, size, total):
    rng = np.random.default_rng(size)
    iou = overlaps(rng, 12) * 1.5
    scores = rng.choice([-np.inf, *range(-9, 0)], (IMAGES, size)).astype(np.float32)  # with ties
    ends = rng.integers(12, size=(2, IMAGES, size), dtype=np.int32)
    names = rng.integers(words, size=(3, IMAGES, size), dtype=np.int32)
    given = Triples(scores, *ends, *names, *[scores] * 3)
    found = run(lambda *inputs: duplicates.best_distinct(*inputs, total), given, iou)
    for image in range(IMAGES):
        kept = []
        for row in sorted(listed(given, image), key=lambda row: -row[0]):
            near = (
                min(iou[image, row[1], k[1]], iou[image, row[2], k[2]]) > 0.5
                for k in kept
                if k[3:] == row[3:]
            )
            if not any(near):
                kept.append(row)
        assert_same(listed(found, image), kept[:total])
