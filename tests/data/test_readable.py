import numpy as np
import pytest

from tests import support
from wsgg.data import readable
from wsgg.data.scene_graphs import BoxedTriples, to_json
from wsgg.utils.boxes import pairwise_iou
from wsgg.utils.errors import UserError

MAN, NEARLY, OTHER = [0, 0, 1, 0.3], [0, 0, 0.9, 0.3], [0, 0.6, 1, 0.9]
HAT, ROAD, LAWN = [0, 0.1, 0.1, 0.2], [0.65, 0, 1, 1], [0.3, 0, 0.65, 1]


def listed(rows, scores):
    words = [(s, predicate, o) for s, _, predicate, o, _ in rows]
    boxes = (np.array([row[at] for row in rows]).reshape(-1, 4) for at in (1, 4))
    return BoxedTriples(words, *boxes, np.log(scores))


GUESSES = listed(
    [
        ("man", MAN, "on", "road", ROAD),
        ("man", OTHER, "on", "road", ROAD),  # the same words, of another man
        ("boy", MAN, "wearing", "hat", HAT),  # a second name
        ("road", ROAD, "under", "man", NEARLY),  # the same pair
        ("man", MAN, "standing on", "lawn", LAWN),  # He is on the road.
        ("man", NEARLY, "wearing", "hat", HAT),
        ("man", OTHER, "has", "hat", HAT),  # It is taken.
        ("man", MAN, "near", "man", NEARLY),  # himself
    ],
    [0.9, 0.8, 0.7, 0.6, 0.5, 0.4, 0.3, 0.2],
)


def test_a_list_of_guesses_becomes_one_graph():
    graph = to_json(readable.graph(GUESSES))
    assert [(each["name"], each["box"]) for each in graph["objects"]] == [
        *(("man", MAN), ("road", ROAD), ("hat", HAT), ("man", OTHER))
    ]
    assert [tuple(each.values()) for each in graph["relations"]] == [
        *((0, "on", 1, 0.9), (0, "wearing", 2, 0.4), (3, "on", 1, 0.8))
    ]


def test_the_likelier_of_two_rivals_is_told_in_its_own_place():
    shirt, dress = [0.2, 0, 0.5, 0.3], [0.2, 0, 0.8, 0.3]
    rows = [
        ("man", MAN, "in", "lawn", LAWN),
        ("man", MAN, "wearing", "dress", dress),
        ("man", MAN, "on", "board", [0.95, 0, 1, 0.4]),
        ("man", MAN, "on", "road", ROAD),
        ("man", MAN, "wearing", "shirt", shirt),
    ]
    graph = readable.graph(listed(rows, [0.6, 0.7, 0.5, 0.8, 0.9]))
    assert [name for _, _, name in graph.words] == ["board", "road", "shirt"]


def test_its_limits_and_a_models_own_list():
    def scores(triples, *limits, **more):
        return np.exp(readable.graph(triples, *limits, **more).log_prob).round(2).tolist()

    assert scores(GUESSES, 2) == scores(GUESSES, most_alike=1) == [0.9, 0.4]
    assert scores(GUESSES, None, 0.5) == [0.9, 0.8]
    assert scores(GUESSES, 5, 1) == scores(listed([], []), 5) == []
    assert scores(GUESSES._replace(readable=GUESSES.rows([2]))) == [0.7]
    for limits in (0, None), (2.5, None), (None, 50), (None, np.nan), (None, "0.5"):
        with pytest.raises(UserError, match="it must be"):
            readable.check(*limits)


@pytest.mark.parametrize("seed", range(5))
def test_no_box_has_two_names_and_no_pair_two_relations(seed):
    rng = np.random.default_rng(seed)
    boxes = support.random_boxes(rng, 8)
    rows = [
        (rng.choice([*"abc"]), boxes[s], rng.choice([*"xyz"]), rng.choice([*"abc"]), boxes[o])
        for s, o in rng.integers(8, size=(100, 2))
    ]
    graph = to_json(readable.graph(listed(rows, np.linspace(1, 0.1, 100))))
    own = np.array([each["box"] for each in graph["objects"]])
    assert (np.triu(pairwise_iou(own, own), 1) <= 0.9).all()
    pairs = [frozenset([each["subject"], each["object"]]) for each in graph["relations"]]
    assert len(set(pairs)) == len(pairs) > 3 and all(len(pair) == 2 for pair in pairs)
