import itertools
from xml.etree import ElementTree

import numpy as np
from PIL import Image

from tests.frozen_graph import HALVES
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.visualize import drawing, selection
from wsgg.visualize.selection import Shown
from wsgg.visualize.shapes import Tag, tag_size

LEFT, RIGHT = HALVES


def test_no_two_labels_touch_however_the_boxes_lie():
    rng = np.random.default_rng(0)
    for count, size in itertools.product([5, 8, 14, 20], [(640, 480), (30, 900)]):
        pairs = list(itertools.combinations(range(count), 2))
        edges = [pairs[n] for n in rng.choice(len(pairs), 10, replace=False)]
        things = [("tennis racket", np.array([0, 0, 0.5, 0.5]))] * count
        shown = Shown(things, [(s, "standing next to", o) for s, o in edges], [0.5] * 10)
        canvas = drawing.canvas(shown, "", Image.new("RGB", size))
        tags = [(t.centre, tag_size(t.text)) for t in canvas.shapes if isinstance(t, Tag)]
        assert len(tags) == 2 * count + 10
        for (a, a_size), (b, b_size) in itertools.combinations(tags, 2):
            assert (abs(a - b) >= (a_size + b_size) / 2 - 1e-6).any()


def test_svg_has_the_words_and_the_scores_as_text():
    things = [("<b>&é\0", np.array(LEFT)), ("horse", np.array(RIGHT))]
    svg = drawing.canvas(Shown(things, [(0, "on", 1)], [0.834]), "a & b").to_svg()
    texts = [each.text for each in ElementTree.fromstring(svg).findall("{*}text")]
    assert set(texts) == {"a & b", "<b>&é", "horse", "on 0.83"}


def test_a_picture_shows_each_thing_once():
    near, other = [0, 0, 0.9, 0.5], [0, 0.4, 0.3, 0.7]
    rows = [
        (("man", "on", "horse"), LEFT, RIGHT),
        (("boy", "on", "hat"), LEFT, other),
        (("man", "near", "horse"), near, RIGHT),
        (("man", "has", "hat"), near, other),
    ]
    words, subjects, objects = zip(*rows, strict=True)
    triples = BoxedTriples(words, np.array(subjects), np.array(objects), np.zeros(4))
    shown = selection.select(triples)
    assert [name for name, _ in shown.things] == ["man", "horse", "hat"]
    assert shown.relations == [(0, "on", 1), (0, "has", 2)]
    assert drawing.draw(triples, "", Image.new("RGB", (1, 5000))).height > drawing.SIDE
