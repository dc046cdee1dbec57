"""From photos and captions to drawn graphs, with the small stand-in for Faster R-CNN."""

import itertools
import json
import shutil
import signal

import numpy as np
import pytest
from PIL import Image

import wsgg
from tests import frozen_graph, layouts, support
from tests.frozen_graph import halves
from wsgg.building.feature_folder import FeatureFolder
from wsgg.data import features, photo_files, records
from wsgg.data.predicted import Result
from wsgg.data.scene_graphs import BoxedObjects, BoxedTriples
from wsgg.detectors import detector, extraction
from wsgg.detectors.extraction import Extraction
from wsgg.inference import prediction, served, writing
from wsgg.models import experiment
from wsgg.serving import saved_model
from wsgg.sources import annotated_photos
from wsgg.sources.image import Image as Source
from wsgg.utils.errors import UserError
from wsgg.visualize.picture_folder import PictureFolder

pytestmark = support.needs_spacy
COLOURS = {"man": "red", "horse": "blue", "dog": "lime"}
LEFT, RIGHT = frozen_graph.HALVES
MARKUP = '<script>alert("x")</script>'


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    """A trained model and its export. A photo shows two colours, and its caption names them."""
    home = tmp_path_factory.mktemp("photos")
    (home / "photos/deep").mkdir(parents=True)
    rows = ["file,caption", "broken.jpg,a dog"]
    for n, (left, right) in enumerate(list(itertools.permutations(COLOURS, 2)) * 3):
        halves(COLOURS[left], COLOURS[right]).save(home / f"photos/deep/{left} {right} {n}.png")
        first, second = sorted([left, right], reverse=True)
        rows.append(f"{left} {right} {n}.png,a {first} near a {second}")
    (home / "photos/broken.jpg").touch()
    (home / "captions.csv").write_text("\n".join(rows))
    layouts.write_vectors(home / "glove.txt", 16)
    frozen_graph.write(home / "graph", 8)
    flags = "--images=photos --captions=captions.csv --word_vectors=glove.txt --detector=graph"
    process = support.start("prepare", *flags.split(), "--output_dir=data", "--workers=1", cwd=home)
    assert "Dropped 1: its photo can't be read" in support.finish(process, status=3)[0]

    # Without the config's record of the extractor: training takes it from the records.
    config = (home / "data/pipeline.pbtxt").read_text().splitlines()
    (home / "data/pipeline.pbtxt").write_text("\n".join(r for r in config if "extractor" not in r))
    rate = "learning_rate_schedule { polynomial_decay { initial_learning_rate: 0.01 } }"
    overrides = (
        f"train_config {{ {rate} }}",
        support.model("dropout_keep_prob: 1"),
    )
    support.train(
        experiment.load(f"{home}/data/pipeline.pbtxt", f"{home}/model", overrides), False, False
    )
    saved_model.export(
        experiment.load(None, f"{home}/model").trained_model().decoder(), home / "export"
    )
    return home


def best(graph):
    relation = graph["relations"][0]
    subject, target = (graph["objects"][relation[end]] for end in ("subject", "object"))
    return subject["name"], subject["box"], relation["predicate"], target["name"], target["box"]


def test_predict_writes_graphs_pictures_and_a_report(home, tmp_path):
    (tmp_path / "photos/b").mkdir(parents=True)
    halves("red", "blue").save(tmp_path / "photos/<i>.png")
    halves("blue", "red").save(tmp_path / "photos/b/<i>.png")
    (tmp_path / "photos/text.jpg").write_text("no photo")
    objects = [{"name": "man", "box": LEFT}, {"name": "horse", "box": RIGHT}]
    relations = [{"subject": 0, "predicate": word, "object": 1} for word in ("near", MARKUP)]
    truth = {
        "id": 5,
        "file": "<i>.png",
        "captions": [MARKUP],
        "objects": objects,
        "relations": relations,
    }
    layouts.write_lines(tmp_path / "truth.jsonl", [truth])
    flags = "--images=photos --annotations=truth.jsonl --output=g --draw=photos --report=index.html"
    model = f"--export_dir={home}/export", f"--detector={home}/graph"
    text, _ = support.finish(
        support.start("predict", *model, *flags.split(), cwd=tmp_path), status=3
    )
    assert "text.jpg: can't be read" in text

    first, second = map(json.loads, (tmp_path / "g").read_text().splitlines())
    assert [first[key] for key in ("id", "file", "width", "height")] == [5, "<i>.png", 60, 40]
    assert best(first) == ("man", LEFT, "near", "horse", RIGHT)
    assert (second["id"], *best(second)) == ("b/<i>.png", "man", RIGHT, "near", "horse", LEFT)
    assert len(list(tmp_path.glob("photos/**/<i>.png.graph.png"))) == 2
    page = (tmp_path / "index.html").read_text()
    assert MARKUP not in page and "recall@50 50.0%" in page and '"hits":[1,0]' in page


COUNTING = """
import os, signal
from wsgg.detectors.faster_rcnn import FasterRCNN
detect = FasterRCNN.detect
def counted(self, picture):
    with open("seen", "a+") as file:
        print(picture.width, file=file)
    if picture.width == 63 and not os.path.exists("killed"):
        open("killed", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return detect(self, picture)
FasterRCNN.detect = counted
"""


def test_predict_resumes_and_redoes_only_what_has_changed(home, tmp_path):
    (tmp_path / "photos").mkdir()
    (tmp_path / "counting.py").write_text(COUNTING)
    for width in range(61, 65):
        halves("red", "blue", (width, 40)).save(tmp_path / f"photos/{width}.png")
    model = f"--export_dir={home}/export"
    flags = model, f"--detector={home}/graph", "--images=photos", "--imports=counting"

    def widths_detected(*more, status=0):
        support.finish(support.start("predict", *flags, *more, cwd=tmp_path), status)
        seen = (tmp_path / "seen").read_text().split()
        (tmp_path / "seen").unlink()
        return list(map(int, seen))

    assert widths_detected("--output=g", status=-signal.SIGKILL) == [61, 62, 63]
    assert not (tmp_path / "g").exists()
    halves("blue", "red", (70, 40)).save(tmp_path / "photos/61.png")
    assert widths_detected("--output=g") == [70, 63, 64]
    (tmp_path / "photos/64.png").rename(tmp_path / "photos/60.png")
    assert widths_detected("--output=g") == [64]
    graphs = list(map(json.loads, (tmp_path / "g").open()))
    assert [(each["id"], each["width"]) for each in graphs] == [
        *(("60.png", 64), ("61.png", 70), ("62.png", 62), ("63.png", 63))
    ]
    assert [best(each)[1] for each in graphs] == [LEFT, RIGHT, LEFT, LEFT]

    # What it kept is a folder of features, and those alone give the same graphs.
    (kept,) = (tmp_path / "g.cache").iterdir()
    assert features.find(kept).keys() == {each["id"] for each in graphs}
    support.run("predict", model, f"--features={kept}", "--output=again", cwd=tmp_path)
    assert (tmp_path / "again").read_text() == (tmp_path / "g").read_text()


def test_another_extractors_features_are_refused(home, tmp_path):
    other = frozen_graph.write(tmp_path / "other", 2)
    folder = support.serve(experiment.load(None, f"{home}/model"))
    for model in folder, served.from_export(home / "export"):
        with pytest.raises(UserError, match="has features of faster-rcnn"):
            detector.load_for(model.reads.extractor, other)
        with pytest.raises(UserError, match="name its download with --detector"):
            detector.load_for(model.reads.extractor, None)
        record = records.serialize(
            1, np.array([LEFT]), np.ones((1, 3)), extractor="detr-dinov2/1/a"
        )
        reader = prediction.open_records(model, [support.write_records(tmp_path / "r", [record])])
        with pytest.raises(UserError, match="record 1: has features of detr-dinov2"):
            next(prediction.predict(model, reader))
    with pytest.raises(UserError, match="don't say which detector"):
        detector.load_for("", None)

    shutil.copytree(home / "data.features", tmp_path / "features")
    layouts.write_features(tmp_path / "features/deep/dog man 4.png.npz", width=3)
    flags = (
        f"--features={tmp_path}/features",
        f"--output_dir={tmp_path}/out",
        "--skip_missing_features",
    )
    line = support.refused(
        "prepare", "--captions=captions.csv", "--word_vectors=glove.txt", *flags, cwd=home
    )
    assert "dog man 4.png.npz: is from an unknown detector" in line


def test_the_python_api(home):
    model, photo = wsgg.load(home / "model", detector=home / "graph"), halves("lime", "red")
    graph = model.predict(photo)
    assert best(graph.to_json()) == ("man", RIGHT, "near", "dog", LEFT)
    assert graph.triples[0] == ("man", "near", "dog")
    network = graph.to_networkx(top=1)
    assert [(network.nodes[s]["name"], p) for s, _, p in network.edges(data="predicate")] == [
        ("man", "near")
    ]
    assert graph._repr_png_().startswith(b"\x89PNG")
    path = home / "photos/deep/dog man 4.png"
    with path.open("rb") as file:
        others = [model.predict(path.read_bytes()), model.predict(file)]
        others += model.predict([np.asarray(photo), path, file])
    assert [each.relations for each in others] == [graph.relations] * 5
    assert model.predict(Image.new("RGB", (2, 20_000))).to_picture()
    for bad in b"text", None, np.zeros((2, 3, 4, 5), np.uint8):
        with pytest.raises(wsgg.UserError, match="can't be read"):
            model.predict(bad)

    found = model.ground(photo, "A toy dog looks at an old man and a unicorn")
    assert found == [("toy dog", [], LEFT), ("man", ["old"], RIGHT), ("unicorn", [], None)]

    exported = wsgg.load(home / "export")
    assert (
        exported.predict_features([LEFT, RIGHT], [[0, 8, 0], [8, 0, 0]], "21", [1, 1]).triples[0]
        == graph.triples[0]
    )
    rows = [[0, 8, 0], [8, 0, 0]]
    assert exported.predict_features([LEFT, RIGHT], rows).triples[0] == graph.triples[0]
    assert not exported.predict_features([], []).triples
    for scores, message in ([1, np.nan], "scores must be finite"), ([1], "one for each"):
        with pytest.raises(wsgg.UserError, match=message):
            exported.predict_features([LEFT, RIGHT], rows, "21", scores)
    with pytest.raises(wsgg.UserError, match=r"\(1, 4\) and \(1, 3\)"):
        exported.predict_features([LEFT], [[1, 2]])
    with pytest.raises(wsgg.UserError, match="needs a model folder"):
        exported.ground(photo, "a dog")


GUEST = """
import os, random, numpy as np
def state():
    return random.getstate(), np.random.get_state()[1].tolist(), np.random.get_state()[2]
before = state()
import wsgg
model = wsgg.load("model", detector="graph")
photo = "photos/deep/dog man 4.png"
model.predict(photo), model.ground(photo, "a dog")
wsgg.load().ground(photo, "a dog")
import keras, tensorflow as tf
assert state() == before
assert tf.config.experimental.tensor_float_32_execution_enabled()
assert tf.compat.v1.get_seed(None) == (None, None)
assert "TF_FORCE_GPU_ALLOW_GROWTH" not in os.environ
with wsgg.runtime.as_guest():
    assert os.environ["TF_FORCE_GPU_ALLOW_GROWTH"] == "true"
    assert not tf.config.experimental.tensor_float_32_execution_enabled()
"""


def test_the_api_prints_nothing_and_leaves_its_callers_settings(home):
    result = support.python(GUEST, cwd=home)
    assert (result.returncode, result.stdout, result.stderr) == (0, "", "")


def test_long_and_undecodable_names_stay_apart_in_every_output(home, tmp_path):
    names = ["é" * 125 + "a.png", "é" * 125 + "b.png", "caf\udce9.png", "caf\udce8.png"]
    for name in names:
        halves().save(tmp_path / name)
    photos, finder = photo_files.find(tmp_path), detector.load(f"{home}/graph")
    for written in 4, 0:
        assert Extraction(finder, photos, tmp_path / "features").run().written == written
    folder = FeatureFolder(tmp_path / "features", [])
    assert len({folder.find(Source(name, "")) for name in names} - {None}) == 4

    assert features.find(tmp_path / "features").keys() == set(names)

    found = extraction.detect(finder, photos, [])
    results = prediction.of_photos(served.from_export(home / "export"), found, photos, {})
    writing.write(
        results, tmp_path / "g", PictureFolder(tmp_path / "pictures"), tmp_path / "index.html"
    )
    assert {json.loads(line)["id"] for line in (tmp_path / "g").open()} == set(names)
    assert len(list((tmp_path / "pictures").iterdir())) == 4


@pytest.mark.parametrize("task", ["sgcls", "predcls"])
def test_the_tasks_work_from_photos_on_a_model_that_reads_labels(home, task):
    photos = {"a.png": home / "photos/deep/dog man 4.png", "b.png": home / "photos/broken.jpg"}
    objects = BoxedObjects(["dog", "man"], np.array([LEFT, RIGHT], np.float32))
    truths = {"a.png": Source(1, "", objects=objects)}
    boxes = annotated_photos.boxes_by_photo(truths, photos)
    found = extraction.detect(detector.load(f"{home}/graph"), {"a.png": photos["a.png"]}, [], boxes)
    model = served.from_export(home / "export")
    (result,) = prediction.of_photos(model, found, photos, truths, task)
    assert best(result.to_json()) == ("man", RIGHT, "near", "dog", LEFT)
    assert len(result.to_json()["objects"]) == 2


def test_an_id_cannot_lead_a_picture_out_of_its_folder(tmp_path):
    nothing = BoxedTriples([], np.zeros((0, 4)), np.zeros((0, 4)))
    writing.write(
        [Result({"id": name}, nothing) for name in ("../a", "/a", "..")],
        None,
        PictureFolder(tmp_path / "out"),
    )
    assert sorted(p.name for p in tmp_path.rglob("*.png") if p.parent.name == "out") == [
        *("_.graph.png", "a-2.graph.png", "a.graph.png")
    ]
