import itertools

import numpy as np
from PIL import Image

from tests.frozen_graph import HALVES
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.visualize import drawing, layout

LEFT, RIGHT = HALVES


def test_ten_relations_have_labels_that_touch_nothing():
    rng = np.random.default_rng(0)
    for count in 6, 8, 11, 14:
        pairs = list(itertools.permutations(range(count), 2))
        edges = [pairs[n] for n in rng.choice(len(pairs), 10, replace=False)]
        sizes, label_sizes = np.tile([60, 20], (count, 1)), np.tile([70, 20], (10, 1))
        placed = layout.arrange(sizes, edges, label_sizes, np.array([560, 480]))
        tags = zip([*placed.nodes, *placed.labels], [*sizes, *label_sizes], strict=True)
        for (a, a_size), (b, b_size) in itertools.combinations(tags, 2):
            assert (abs(a - b) >= (a_size + b_size) / 2).any()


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
    shown = drawing.select(triples)
    assert [name for name, _ in shown.things] == ["man", "horse", "hat"]
    assert shown.relations == [(0, "on", 1), (0, "has", 2)]
    assert drawing.draw(triples, "", Image.new("RGB", (1, 5000))).height > drawing.SIDE
