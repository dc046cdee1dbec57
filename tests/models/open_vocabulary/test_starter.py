"""The starter as it ships, on real photos and on boxes made to order."""

import json
import pickle
import shutil
import types

import numpy as np
import pytest

import wsgg
from tests import support
from tests.models.open_vocabulary import scenes
from wsgg.data.features import Features
from wsgg.data.roles import Role
from wsgg.data.scene_graphs import TextGraph
from wsgg.inference import prediction
from wsgg.models.open_vocabulary import grounding, predicates
from wsgg.parsing import inflection
from wsgg.storage import starter
from wsgg.utils.boxes import pairwise_iou


@pytest.fixture(scope="module")
def model():
    return wsgg.load()


def test_it_is_small_and_knows_everyday_words_in_their_natural_forms():
    assert sum(path.stat().st_size for path in starter.PATH.iterdir()) < 5e6
    roles = starter.words()["closed"].roles
    names = [word for word, role in roles.items() if role == Role.OBJECT]
    actions = roles.keys() - names
    assert len(names) >= 300 and {"catching", "riding", "eating", "jumping over"} <= actions
    assert [word for word in names if inflection.singular(word) != word] == []
    assert {word for word in actions if inflection.natural(word) != word} == set()


def test_a_photos_whole_list_and_its_readable_graph(model):
    photo = support.PHOTOS / "coffee.jpg"
    whole, graph = model.predict(photo), model.predict(photo, top=3, min_score=0.5)
    scores = [relation["score"] for relation in whole.relations]
    assert len(scores) >= 100 and scores == sorted(scores)[::-1] and 0 < scores[0] < 1
    assert 0 < len(graph.triples) <= 3 and min(each["score"] for each in graph.relations) >= 0.5
    assert {("plate", "on", "table"), ("saucer", "on", "table")} & {*graph.triples}


def test_geometry_tells_who_rides_and_the_telling_relation_comes_first(model):
    found = scenes.features(
        [*scenes.RIDER, ("hat", [0.1, 0.45, 0.16, 0.55]), ("man", [0.5, 0, 1, 0.1])]
    )
    graph = model.predict_features(*found[:2], top=5)
    assert (
        graph.triples[0] == ("man", "riding", "horse")
        and ("man", "wearing", "hat") in graph.triples
    )
    assert graph.objects[0]["box"] == pytest.approx(scenes.RIDER[0][1])
    assert not model.predict_features([], [], top=5).triples


def test_things_have_colours_and_people_have_none(model):
    for name in "boy", "baby", "woman", "face", "hand":
        found = scenes.features(
            [(f"black {name}", scenes.RIDER[0][1]), ("white horse", scenes.RIDER[1][1])]
        )
        described = {
            (o["name"], *o.get("attributes", ()))
            for o in model.predict_features(*found[:2]).objects
        }
        assert {(name,), ("horse", "white")} <= described
    found = scenes.features([("orange orange", [0.3, 0.4, 0.5, 0.6]), ("table", [0.4, 0, 1, 1])])
    fruit = model.predict_features(*found[:2], top=1).objects[0]
    assert fruit["name"] == "orange" and "attributes" not in fruit


@support.needs_spacy
def test_grounding_takes_any_words_and_finds_nothing_that_is_absent(model):
    photo = support.PHOTOS / "photographer.jpg"
    man, _, tripod, giraffe = model.ground(
        photo, "A cameraman in a dark overcoat with a tripod and a giraffe"
    )
    expected = np.array([[0.12, 0, 1, 0.65], [0.4, 0.45, 1, 0.8]])
    assert (pairwise_iou(np.array([man.box, tripod.box]), expected).diagonal() > 0.6).all()
    assert giraffe == ("giraffe", [], None) and giraffe.score < 0.2 < 0.8 < tripod.score
    assert pickle.loads(pickle.dumps(man)).score == man.score and model.ground(photo, "") == []


def test_grounding_prefers_boxes_that_agree_and_a_person_to_their_gear(model):
    left, near, right = [0, 0, 1, 0.4], [0, 0, 0.9, 0.4], [0, 0.6, 1, 1]
    boxes = np.array([left, near, right], np.float32)

    def ground(name, own, as_person=(-9, -9, -9)):
        """On boxes with these logits for the name, and for "person"."""
        found = Features(boxes, np.float32([own, as_person, [0] * 3, [1] * 3]).T)
        detector = types.SimpleNamespace(
            every_box=lambda _: (found, found),
            name_queries=lambda texts: np.eye(2)[[int(text == "person") for text in texts]],
        )
        (located,) = grounding.locate(model._served.generator(), detector, None, TextGraph([name]))
        return located.box

    assert ground("kite", [-1.1, -1.2, -1]) == pytest.approx(left)
    assert ground("kite", [-1.6, -1.7, -1]) == pytest.approx(right)
    assert ground("skier", [-1.6, -1.7, -1], [-1, -1, -4]) == pytest.approx(left)
    assert ground("kite", [-1.6, -1.7, -1], [-1, -1, -4]) == pytest.approx(right)


def test_other_words_are_given_as_they_are_and_matched_across_inflections(tmp_path, caplog):
    (tmp_path / "o.txt").write_text("Objects\r\nHorse\r\nman\r\n\r\nhat\r\n")
    (tmp_path / "p.txt").write_text("rides\ndefenestrates\n")
    model = wsgg.load(objects_file=tmp_path / "o.txt", predicates_file=tmp_path / "p.txt")
    assert "trained on them: defenestrates" in caplog.text
    found = scenes.features([*scenes.RIDER, ("hat", [0.1, 0.45, 0.16, 0.55])])
    # With no other predicate to choose, he still doesn't ride his hat.
    assert model.predict_features(*found[:2], min_score=0.5).triples == [("man", "rides", "horse")]
    for text, message in ("defenestrates", "knows none of the predicates"), ("", "holds no words"):
        (tmp_path / "p.txt").write_text(text)
        with pytest.raises(wsgg.UserError, match=message):
            wsgg.load(predicates_file=tmp_path / "p.txt")


def test_how_predicates_share_their_probabilities():
    starters, trained = ["on", "sitting on", "under"], ["sitting on", "dancing on"]
    # The outcomes: the two trained ones, and the starter's three.
    assert predicates.taken_over(starters, trained) == pytest.approx(
        np.array([[0, 0.05, 1, 0, 0], [1, 0, 0, 0, 0], [0, 0, 0, 0, 1]])
    )
    asked = predicates.asked_for(
        starters, trained, ["sit on", "dance on"], ["on", "dances on", "beneath"]
    )
    assert asked == pytest.approx(
        np.array([[1, 0, 0], [0, 1, 0], [1, 0, 0], [1, 0, 0], [0, 0, 0.05]])
    )
    twice = predicates.asked_for([], ["riding"] * 2, ["ride", "riding"], ["riding", "ride"])
    assert twice.tolist() == [[0, 1], [1, 0]]
    assert predicates.implied(["on", "lying on", "in on"]).tolist() == [
        [1, 0, 0],
        [1, 1, 0],
        [0, 0, 1],
    ]


@support.needs_spacy
def test_the_ground_command_gives_each_photo_its_captions_and_skips_a_broken_one(tmp_path):
    shutil.copy(support.PHOTOS / "coffee.jpg", tmp_path)
    (tmp_path / "bad.jpg").touch()
    (tmp_path / "c.csv").write_text("image,caption\ncoffee,a spoon near a giraffe\nbad,a dog\n")
    flags = "--images=. --captions=c.csv --output=out.jsonl --draw=pictures"
    text, _ = support.finish(support.start("ground", *flags.split(), cwd=tmp_path), status=3)
    assert "isn't there" in text and "Skipped bad.jpg" in text
    spoon, giraffe = json.loads((tmp_path / "out.jsonl").read_text())["objects"]
    assert spoon["box"] == pytest.approx([0.17, 0.44, 0.82, 0.7], abs=0.1) and not giraffe["box"]
    assert (tmp_path / "pictures/coffee.jpg.graph.png").exists()


def test_few_photos_and_many_get_the_same_triples(model):
    found = scenes.features(scenes.RIDER)
    few, many = (prediction.predict_one(model._served.for_photos(n), found) for n in (1, 1000))
    assert few.words[:20] == many.words[:20] and few.readable.words == many.readable.words
    assert few.log_prob[:20] == pytest.approx(many.log_prob[:20], abs=1e-4)
