"""examples/my_detector.py and examples/my_format.py, on synthetic photos of two colours."""

import itertools
import json

import numpy as np
import pytest

from tests import forked, layouts, support
from tests.frozen_graph import HALVES, halves
from wsgg.data import features

COLOURS = {"man": "red", "horse": "blue", "dog": "lime"}
LEFT, RIGHT = HALVES
DETECTOR = "--imports=examples.my_detector"
SHORT = """--override=train_config { max_steps: 30
  learning_rate_schedule { polynomial_decay { initial_learning_rate: 0.03 } } }"""


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """With a model that was trained on the example's features and the example's format."""
    home = tmp_path_factory.mktemp("examples")
    (home / "photos").mkdir()
    lines = []
    for n, (left, right) in enumerate(list(itertools.permutations(COLOURS, 2)) * 2):
        halves(COLOURS[left], COLOURS[right]).save(home / f"photos/{n}.png")
        lines.append(f"{n}.png: {max(left, right)}, near, {min(left, right)}\n")
    (home / "mine.triples").write_text("".join(lines))
    halves("blue", "red").save(home / "new.png")
    layouts.write_vectors(home / "glove.txt", 16)
    flags = "--images=photos --detector=colours --annotations=mine.triples --word_vectors=glove.txt"
    imports = f"{DETECTOR},examples.my_format"
    out = support.run("prepare", imports, *flags.split(), "--output_dir=data", cwd=home)
    assert "Kept for train: 11 images, 11 text graphs (11 with a relation)" in out
    flags = "--pipeline_proto=data/pipeline.pbtxt", "--model_dir=model", "--job=train", SHORT
    result = forked.run("wsgg.train", flags, home)
    assert result.returncode == 0, result.stderr
    return home


def check_man_near_horse(graph):
    relation = graph["relations"][0]
    ends = [graph["objects"][relation[end]] for end in ("subject", "object")]
    assert [(end["name"], end["box"]) for end in ends] == [("man", RIGHT), ("horse", LEFT)]


def test_predict_finds_the_detector_from_the_model(home):
    flags = "--model_dir=model", "--images=new.png", "--output=graphs.jsonl"
    support.run("predict", DETECTOR, *flags, cwd=home)
    check_man_near_horse(json.loads((home / "graphs.jsonl").read_text()))


def test_so_does_python_once_it_is_imported(home):
    (home / "program.py").write_text("""
import json, wsgg
model = wsgg.load("model")
try:
    model.predict("new.png")
except wsgg.UserError as error:
    print(error)
import examples.my_detector
print(json.dumps(model.predict("new.png").to_json()))
print(json.dumps(wsgg.load("model", detector="colours").predict("new.png").to_json()))
""")
    result = forked.run("program.py", [], home, eagerly=True)
    assert result.returncode == 0, result.stderr
    refusal, found, named = result.stdout.splitlines()
    assert "there is no detector 'colours'" in refusal and found == named
    check_man_near_horse(json.loads(found))


def test_extract_detects_or_describes(home):
    found = features.load(home / "data.features/0.png.npz")
    assert sorted(zip(found.boxes.tolist(), found.labels, found.scores, strict=True)) == [
        (LEFT, "red", 1),
        (RIGHT, "blue", 1),
    ]
    assert found.extractor == "colours/1"
    objects = [{"name": "man", "box": [0, 0.25, 1, 1]}]
    layouts.write_lines(home / "boxes.jsonl", [{"id": "0.png", "objects": objects}])
    flags = "--detector=colours --images=photos --annotations=boxes.jsonl --output_dir=boxed"
    support.run("extract", DETECTOR, *flags.split(), cwd=home)
    described = features.load(home / "boxed/0.png.npz").features
    np.testing.assert_allclose(described, [[0, 2 / 3, 0, 0, 1 / 3, 0, 0, 0]])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("a.png: man, horse", "bad.triples: line 2: must be like"),
        ("a.png: man, , horse", "bad.triples: line 2 (id 'a.png'): relations[0] needs a predicate"),
    ],
)
def test_a_bad_line_of_the_format_is_named(home, line, message):
    (home / "bad.triples").write_text(f"\n{line}")
    flags = "--annotations=bad.triples --features=data.features --word_vectors=glove.txt"
    given = "--imports=examples.my_format", *flags.split(), "--output_dir=bad"
    assert message in support.refused("prepare", *given, cwd=home)
