"""DETR with DINOv2, Faster R-CNN, users' own, and extraction."""

import importlib.util
import os
import shutil

import numpy as np
import pytest
from PIL import Image, ImageDraw

from tests import frozen_graph, layouts, support
from tests.frozen_graph import BLUE, RED, halves
from wsgg.data import extractors, features, photo_files
from wsgg.data.features import Features
from wsgg.detectors import detector
from wsgg.detectors.extraction import Extraction
from wsgg.detectors.speed import Speed
from wsgg.utils.boxes import pairwise_iou
from wsgg.utils.errors import UserError

# Stored models name it, so it must not change with the libraries.
IDENTITY = "detr-dinov2/1/079434886db4"
needs_images = pytest.mark.skipif(
    not importlib.util.find_spec("transformers"), reason="needs the images extra"
)


def test_faster_rcnn_from_its_archive_or_its_folder(tmp_path):
    folder = frozen_graph.write(tmp_path / "zoo/model")
    archive = shutil.make_archive(tmp_path / "model", "gztar", tmp_path / "zoo")
    (tmp_path / "oid_label_map.pbtxt").write_text(
        'item { name: "/m/1" id: 1 display_name: "Rose item" }'
    )
    packed, unpacked = detector.load(archive), detector.load(folder)
    # Its labels are part of what it is. A record from before they were fits both.
    with pytest.raises(UserError, match=r"no-label-map, and those of .*/labels-"):
        extractors.check(unpacked.identity, packed.identity, "")
    extractors.check(unpacked.identity.rpartition("/")[0], packed.identity, "")
    shutil.copy(tmp_path / "oid_label_map.pbtxt", folder)
    assert detector.load(folder).identity == packed.identity
    (found,) = packed([halves()])
    assert (found.boxes.tolist(), found.labels) == (frozen_graph.HALVES, ["rose item", "3"])
    np.testing.assert_allclose(found.features, [[1, 0, 0], [0, 0, 1]], atol=0.05)
    assert found.scores[0] == pytest.approx(np.e / (np.e + 3), abs=0.02)
    boxes = np.array(frozen_graph.HALVES * 2)[::-1]  # more than the graph takes at once
    np.testing.assert_allclose(
        packed([halves()], [boxes])[0].features, found.features[[1, 0, 1, 0]]
    )
    (tmp_path / "other.pb").write_bytes(b"nonsense")
    with pytest.raises(UserError, match="isn't the frozen graph"):
        detector.load(str(tmp_path / "other.pb"))


def test_extraction_resumes_skips_and_never_mixes_detectors(tmp_path):
    graph, photos, out = (
        frozen_graph.write(tmp_path / "graph"),
        tmp_path / "photos",
        tmp_path / "out",
    )
    (photos / "é b").mkdir(parents=True)
    for name in "x.jpg", "x.PNG", "é b/x.jpg":
        halves().save(photos / name)
    (photos / "cut.jpg").write_bytes((photos / "x.jpg").read_bytes()[:-40])
    (photos / "._x.jpg").touch()
    shutil.copy(support.FAULTS / "damaged.avif", photos)
    os.mkfifo(photos / "pipe.png")
    flags = f"--images={photos}", f"--output_dir={out}", f"--detector={graph}"
    text, _ = support.finish(support.start("extract", *flags), status=3)
    assert "of 3 photos" in text and "can't be read: cut.jpg, damaged.avif, pipe.png" in text
    assert sorted(str(p.relative_to(out)) for p in out.rglob("*.npz")) == [
        *("x.PNG.npz", "x.jpg.npz", "é b/x.jpg.npz")
    ]

    halves(BLUE, RED, (61, 40)).save(photos / "x.PNG")
    for name in "cut.jpg", "damaged.avif", "pipe.png":
        (photos / name).unlink()
    done = Extraction(detector.load(graph), photo_files.find(photos), out).run()
    assert (done.written, done.kept, done.skipped) == (1, 2, [])
    assert features.load(out / "x.PNG.npz").labels == ["3", "1"]

    before = support.contents(out)
    with pytest.raises(UserError, match=r"has features of faster-rcnn/1/\S+, and those of"):
        other = detector.load(frozen_graph.write(tmp_path / "other", 2))
        Extraction(other, {"new.jpg": photos / "x.jpg"}, out).run()
    with pytest.raises(UserError, match="was made in another way"):
        Extraction(
            detector.load(graph), {"x.jpg": photos / "x.jpg"}, out, {"x.jpg": np.ones((1, 4))}
        ).run()
    assert support.contents(out) == before


def test_beam_extracts_what_one_machine_does(tmp_path):
    (tmp_path / "photos").mkdir()
    for n in range(70):  # more than one piece of work
        halves((3 * n, 0, 0), BLUE).save(tmp_path / f"photos/{n}.png")
    (tmp_path / "photos/empty.png").touch()
    graph = frozen_graph.write(tmp_path / "graph")
    for name, options in ("alone", None), ("beam", "--runner=FnApiRunner"):
        photos = photo_files.find(tmp_path / "photos")
        done = Extraction(detector.load(graph), photos, tmp_path / name, None, options).run()
        assert done == (70, 0, ["empty.png"])
    for path in (tmp_path / "alone").glob("*.npz"):
        ours, theirs = map(features.read_arrays, (path, tmp_path / "beam" / path.name))
        np.testing.assert_equal(ours, theirs)


def test_only_the_default_detector_has_speeds(tmp_path):
    with pytest.raises(UserError, match="--fast and --precision aren't for the detector faster"):
        detector.load(frozen_graph.write(tmp_path / "graph"), Speed(fast=True))
    with pytest.raises(UserError, match="precision is 'half'"):
        detector.load(None, Speed(precision="half"))


def test_annotated_boxes_are_described_in_an_order_that_tells_nothing(tmp_path):
    (tmp_path / "photos").mkdir()
    halves().save(tmp_path / "photos/7.png")
    objects = [
        {"name": "a", "box": box} for box in [*frozen_graph.HALVES[::-1], frozen_graph.HALVES[0]]
    ]
    layouts.write_lines(tmp_path / "a.jsonl", [{"id": 7, "objects": objects}])
    flags = (
        f"--images={tmp_path}/photos",
        f"--annotations={tmp_path}/a.jsonl",
        f"--output_dir={tmp_path}/out",
    )
    support.run("extract", *flags, f"--detector={frozen_graph.write(tmp_path / 'graph')}")
    found = features.load(tmp_path / "out/7.png.npz")
    assert found.boxes.tolist() == frozen_graph.HALVES and not found.labels


@needs_images
def test_a_boxs_feature_is_the_mean_of_its_patches_by_area():
    from wsgg.detectors import regions

    boxes = np.array([[0, 0, 0.5, 0.75], [1, 1, 1, 1], [-0.2, 0, 1.1, 0.5]])
    expected = [[2 / 3, 1 / 3, 0, 0], [0, 0, 0, 1], [0.5, 0, 0.5, 0]]
    np.testing.assert_allclose(regions.pooling(boxes, 2), expected, atol=1e-6)


@needs_images
def test_detr_with_dinov2_on_generated_pictures(tmp_path):
    scene = halves("skyblue", "skyblue", (400, 300))
    ImageDraw.Draw(scene).ellipse((40, 120, 200, 270), "red")
    pictures = [scene, Image.new("RGB", (1, 900))]
    both = detector.load("detr-dinov2")
    found, blank = both(pictures)
    assert both.identity == IDENTITY
    for each in found, blank:
        assert each.features.shape == (len(each.boxes), 384) and np.isfinite(each.features).all()
        assert 0 < len(each.boxes) == len(each.labels) == len(each.scores) <= 36
    assert pairwise_iou(np.array([[0.4, 0.1, 0.9, 0.5]]), found.boxes).max() > 0.7
    (described,) = both(pictures[:1], [found.boxes])
    np.testing.assert_allclose(described.features, found.features, atol=1e-3)

    def identity_of_a_copy():
        both._detr.save_pretrained(tmp_path / "detr-resnet-50")
        both._dino.save_pretrained(tmp_path / "dinov2-small")
        return f"detr-dinov2/{both._version_of(tmp_path)}"

    assert identity_of_a_copy() == IDENTITY
    next(both._dino.encoder.parameters()).data += 1
    with pytest.raises(UserError, match="are needed"):
        extractors.check(identity_of_a_copy(), IDENTITY, "")


def test_the_core_never_imports_the_extras_libraries():
    code = """
import sys, wsgg.api, wsgg.training.jobs, wsgg.predict, wsgg.building.build
from wsgg.detectors import detector
assert {"owl-vit", "detr-dinov2", "faster-rcnn"} == set(detector.DETECTORS.entries())
assert not {"torch", "transformers", "timm"} & sys.modules.keys()
sys.modules["timm"] = None
detector.load()
detector.load("detr-dinov2")
"""
    assert "UserError: detr-dinov2 needs the images extra" in support.python(code).stderr


@pytest.fixture
def register(monkeypatch):
    """Registers detectors for one test."""
    monkeypatch.setattr(detector.DETECTORS, "_entries", detector.DETECTORS.entries())
    return detector.DETECTORS.register


def test_a_detector_is_found_by_its_name_its_record_or_its_weights(register, tmp_path, monkeypatch):
    @register("mine")
    class Mine(detector.Detector):
        def __init__(self, path=None):
            self.version = path.read_text() if path else "plain"

        @classmethod
        def recognises(cls, path):
            return path.suffix == ".weights"

    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.weights").write_text("tuned")
    (tmp_path / "mine").mkdir()  # A folder that is no detector's doesn't hide a name.
    assert detector.load("mine").identity == "mine/plain"
    assert isinstance(detector.load_for("mine/plain", None), Mine)
    assert detector.load_for("mine/tuned", "a.weights").identity == "mine/tuned"
    frozen_graph.write(tmp_path / "faster-rcnn")
    assert detector.load_for("faster-rcnn", "faster-rcnn").identity.startswith("faster-rcnn/1/")
    for extractor, source, message in [
        ("mine/tuned", None, "has features of mine/plain, and those of mine/tuned are needed"),
        ("other/1", None, "there is no detector 'other', only .*mine, owl-vit; --imports"),
        ("faster-rcnn", None, "name its download with --detector"),
        ("", "nine", "nine: the detector must be 'default', .*mine, owl-vit; --imports"),
    ]:
        with pytest.raises(UserError, match=message):
            detector.load_for(extractor, source)


BOX, ROW = [[0, 0, 1, 0.5]], [[1, 2]]


@pytest.mark.parametrize(
    ("found", "message"),
    [
        ((BOX, ROW), "must return Features, not tuple"),
        (Features(BOX[0], ROW), r"its boxes are \(4,\); they must be N x 4"),
        (Features([[0, 0, 40, 30]], ROW), r"the box \[0, 0, 40, 30\] looks like pixels"),
        (Features([[0, 0, np.nan, 1]], ROW), "the box .* isn't finite"),
        (Features(BOX, ROW * 2), r"its features are \(2, 2\); for 1 boxes they must be 1 x D"),
        (Features([], []), r"its features are \(0,\); for 0 boxes they must be 0 x D"),
        (Features(BOX * 2, [[1], [1, 2]]), "its boxes, features and scores must be arrays"),
        (Features(BOX, [[1, 1e99]]), "its features hold NaN or infinity"),
        (Features(BOX, ROW, ["a"]), "its labels .* give both for each of the 1 boxes, or neither"),
        (Features(BOX, ROW, ["a"], [np.nan]), "its scores hold NaN or infinity"),
        (Features(BOX, [[1, 2, 3]]), "its features were 2 wide, and now 3"),
    ],
)
def test_what_a_detector_returns_is_checked(register, tmp_path, found, message):
    results = iter([Features(BOX, ROW, [7], [1]), Features([], np.zeros((0, 2))), found])

    @register("mine")
    class Mine(detector.Detector):
        def detect(self, picture):
            return next(results)

    for name in "abc":
        halves().save(tmp_path / f"{name}.png")
    mine, out = detector.load("mine"), tmp_path / "out"
    with pytest.raises(UserError, match=rf"^c\.png: the detector mine/1: {message}"):
        Extraction(mine, photo_files.find(tmp_path), out).run()
    assert features.load(out / "a.png.npz")[2:] == (["7"], [1], "mine/1", (60, 40))
    assert not len(features.load(out / "b.png.npz").boxes) and not (out / "c.png.npz").exists()
    with pytest.raises(UserError, match="has no method describe"):
        mine([halves()], [np.array(BOX)])
