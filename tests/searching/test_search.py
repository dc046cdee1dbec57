import itertools
import json
import math
import random

import pytest

import wsgg
from tests import layouts, support
from wsgg.searching import index

pytestmark = support.needs_spacy


def graph(name, things, *relations):
    objects = [
        {"name": words[-1], "attributes": words[:-1], "box": [0, n / 8, 0.5, (n + 1) / 8]}
        for n, words in enumerate(map(str.split, things.split(",")))
    ]
    keys = "subject", "predicate", "object", "score"
    own = [dict(zip(keys, relation, strict=False)) for relation in relations]
    return {"id": name, "width": 80, "height": 40, "objects": objects, "relations": own}


GRAPHS = [
    graph("dog chases", "dog,man", (0, "chasing", 1, 0.9)),
    graph("man chases", "dog,man", (1, "chases", 0, 0.8)),
    graph("puppy", "puppy,man", (0, "chasing", 1, 0.9)),
    graph("one man", "man,hat,horse", (0, "wearing", 1, 0.5), (0, "riding", 2, 0.6)),
    graph("two men", "man,hat,horse,man", (0, "wearing", 1), (3, "riding", 2)),
    graph("cup", "cup,table", (0, "on", 1, 0.7)),
    graph("black cat", "black cat,table", (0, "sitting on", 1, 0.7)),
    graph("white cat", "white cat,table", (0, "sitting on", 1, 0.6)),
    graph("cat", "cat,table", (0, "sitting on", 1, 0.65)),
]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("dog chasing man", ["dog chases", "puppy"]),
        ("Dogs chase a man.", ["dog chases", "puppy"]),
        ("a man chasing a dog", ["man chases"]),
        ("a dog being chased by a man", ["man chases"]),
        ("a man in a hat riding a horse", ["one man"]),
        ("a horse riding a person", []),
        ("a person rides a horse", ["two men", "one man"]),
        ("what is on a table?", ["cup", "black cat", "cat", "white cat"]),
        ("what is the man riding?", ["two men", "one man"]),
        ("who is wearing a hat?", ["two men", "one man"]),
        ("a white cat sitting on a table", ["white cat", "cat", "black cat"]),
        ("cups", ["cup"]),
        ("a cup and a table", ["cup"]),
        ("a giraffe'); DROP TABLE triples; --", []),
    ],
)
def test_queries(query, expected):
    assert [hit.id for hit in wsgg.search(GRAPHS, query)] == expected


def test_a_hit_has_the_boxes_and_words_that_fit():
    (hit,) = wsgg.search(GRAPHS, "a man wearing a hat and riding something")
    assert hit.score == pytest.approx(0.3)
    assert [(each["name"], each["box"][1]) for each in hit.objects] == [
        *(("man", 0), ("hat", 0.125), ("horse", 0.25))
    ]
    assert [each["predicate"] for each in hit.relations] == ["wearing", "riding"]


def test_scores_are_those_of_trying_every_way():
    rng, names, graphs, expected = random.Random(0), ["man", "hat", "horse"], [], {}
    for number in range(40):
        things = rng.choices(names, k=5)
        pairs = rng.sample(list(itertools.permutations(range(5), 2)), 14)
        relations = [(s, rng.choice(["wearing", "feeding"]), o, rng.random()) for s, o in pairs]
        graphs.append(graph(number, ",".join(things), *relations))
        ways = [
            a[3] * b[3]
            for a, b in itertools.product(relations, repeat=2)
            if (a[0], a[1], b[1]) == (b[0], "wearing", "feeding")
            and [things[a[0]], things[a[2]], things[b[2]]] == names
        ]
        if ways:
            expected[number] = 1 - math.prod(1 - way for way in ways)
    hits = wsgg.search(graphs, "a man wearing a hat is feeding a horse", top=40)
    assert {hit.id: hit.score for hit in hits} == pytest.approx(expected, 1e-5) and len(hits) > 5
    assert [hit.score for hit in hits] == sorted((hit.score for hit in hits), reverse=True)


def test_a_kept_index_is_made_anew_if_its_file_changes_or_it_is_damaged(tmp_path, monkeypatch):
    monkeypatch.setattr(index, "_KEPT_FROM", 0)
    path = tmp_path / "it's.jsonl"
    for count in 1, 3:
        layouts.write_lines(path, GRAPHS[:count])
        assert len(wsgg.search(path, "man")) == count
    (kept,) = tmp_path.glob("*.index")
    made = kept.stat().st_mtime_ns
    assert index.of_file(path) and kept.stat().st_mtime_ns == made
    kept.unlink()
    kept.write_text("damaged")
    assert index.of_file(path).execute("SELECT count(*) FROM photos").fetchall() == [(3,)]


def test_the_command(tmp_path):
    layouts.write_lines(tmp_path / "g.jsonl", GRAPHS)
    flags = "--graphs=g.jsonl", "--output=found.jsonl", "--report=found.html", "--top=1"
    out = support.run("search", *flags, "--query=dog chasing man", cwd=tmp_path)
    assert "0.900  dog chases  dog (x 0-10, y 0-20) chasing man (x 10-20, y 0-20)" in out
    (line,) = map(json.loads, (tmp_path / "found.jsonl").open())
    assert (line["id"], line["score"]) == ("dog chases", 0.9)
    assert "dog chases" in (tmp_path / "found.html").read_text()
    assert "names nothing" in support.refused("search", *flags, "--query=very", cwd=tmp_path)


def test_it_is_a_function_even_once_its_command_is_imported_and_needs_no_tensorflow():
    code = f"""
import sys, wsgg.search
assert wsgg.search({GRAPHS}, "cup")[0].id == "cup" and "tensorflow" not in sys.modules"""
    assert not support.python(code).stderr


def test_a_near_name_counts_for_less_where_the_graphs_have_the_asked_one():
    couch, sofa = (graph(name, f"cat,{name}", (0, "on", 1, 1.0)) for name in ("couch", "sofa"))
    (alone,), (_, beside) = (wsgg.search(own, "cat on sofa") for own in ([couch], [couch, sofa]))
    assert beside.score == pytest.approx(alone.score * 0.3 / 0.8, 1e-4) and alone.score > 0.4
