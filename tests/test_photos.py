"""Reading photos, both detectors, and extraction."""

import importlib.util
import os
import shutil
import subprocess
import sys

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw

from tests import frozen_graph, layouts, support
from tests.frozen_graph import BLUE, RED, halves
from wsgg.boxes import pairwise_iou
from wsgg.data import features
from wsgg.errors import UserError
from wsgg.names import Names
from wsgg.photos import detector, extraction, reading

# Stored models name it, so it must not change with the libraries.
IDENTITY = "detr-dinov2/1/079434886db4"
needs_images = pytest.mark.skipif(
    not importlib.util.find_spec("transformers"), reason="needs the images extra"
)


def test_photos_as_people_have_them(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    halves().rotate(90, expand=True).save(tmp_path / "turned.JPG", exif=exif)
    halves().convert("CMYK").save(tmp_path / "print.jpeg")
    halves().quantize().save(tmp_path / "palette.png")
    halves().save(tmp_path / "web.WebP")
    for path in tmp_path.iterdir():
        photo = reading.read(path, 30)
        assert (photo.width, photo.height, photo.picture.size) == (60, 40, (30, 20))
        np.testing.assert_allclose(np.asarray(photo.picture)[10, [3, 26]], [RED, BLUE], atol=12)

    greys = {
        "clear": (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), 255),
        "grey": (Image.new("L", (4, 4), 100), 100),
        "deep": (Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)), 100),
    }
    for name, (picture, expected) in greys.items():
        picture.save(tmp_path / f"{name}.png")
        assert reading.read(tmp_path / f"{name}.png", 9).picture.getpixel((0, 0)) == (expected,) * 3


def test_fifty_megapixels_are_read_and_more_than_the_limit_is_not(tmp_path):
    halves(size=(8660, 5774)).save(tmp_path / "large.jpg")
    photo = reading.read(tmp_path / "large.jpg", 1024)
    assert (photo.width, photo.picture.size) == (8660, (1024, 683))
    Image.new("1", (13000, 12000)).save(tmp_path / "huge.png")
    with pytest.raises(UserError, match=r"huge\.png: .* over 150 megapixels"):
        reading.read(tmp_path / "huge.png", 1024)


def test_names_find_their_files_or_are_ambiguous():
    names = Names(
        ["a/x.jpg", "b/x.jpg", "Café 1.JPG", "y.jpg", "y.png", "z.jpg", "c/z.jpg", "007.jpg"]
    )
    for name, path in [
        ("photos\\b\\x.jpg", "b/x.jpg"),
        ("cafe\u0301 1", "Café 1.JPG"),
        ("y.png", "y.png"),
        ("z.jpg", "z.jpg"),
        ("7", "007.jpg"),
        ("c/x.jpg", None),
        ("y.gif", None),
    ]:
        assert names.find(name, "") == path
    for name in "x.jpg", "y":
        with pytest.raises(UserError, match=r"could be .* or"):
            names.find(name, "")


def test_faster_rcnn_from_its_archive_or_its_folder(tmp_path):
    folder = frozen_graph.write(tmp_path / "zoo/model")
    archive = shutil.make_archive(tmp_path / "model", "gztar", tmp_path / "zoo")
    (tmp_path / "oid_label_map.pbtxt").write_text(
        'item { name: "/m/1" id: 1 display_name: "Rose" }'
    )
    packed, unpacked = detector.load(archive), detector.load(folder)
    assert packed.identity == unpacked.identity
    (found,) = packed([halves()])
    assert (found.boxes.tolist(), found.labels) == (frozen_graph.HALVES, ["rose", "3"])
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
    flags = f"--images={photos}", f"--output_dir={out}", f"--detector={graph}"
    text, _ = support.finish(support.start("extract", *flags), status=3)
    assert "of 3 photos" in text and "Skipped 1 photos that can't be read: cut.jpg" in text
    assert sorted(str(p.relative_to(out)) for p in out.rglob("*.npz")) == [
        *("x.PNG.npz", "x.jpg.npz", "é b/x.jpg.npz")
    ]

    halves(BLUE, RED, (61, 40)).save(photos / "x.PNG")
    (photos / "cut.jpg").unlink()
    done = extraction.extract(detector.load(graph), reading.find(photos), out)
    assert (done.written, done.kept, done.skipped) == (1, 2, [])
    assert features.load(out / "x.PNG.npz").labels == ["3", "1"]

    before = support.contents(out)
    with pytest.raises(UserError, match=r"has features of faster-rcnn/1/\w+, and those of"):
        other = detector.load(frozen_graph.write(tmp_path / "other", 2))
        extraction.extract(other, {"new.jpg": photos / "x.jpg"}, out)
    with pytest.raises(UserError, match="was made in another way"):
        extraction.extract(
            detector.load(graph), {"x.jpg": photos / "x.jpg"}, out, {"x.jpg": np.ones((1, 4))}
        )
    assert support.contents(out) == before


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
    from wsgg.photos import regions

    boxes = np.array([[0, 0, 0.5, 0.75], [1, 1, 1, 1], [-0.2, 0, 1.1, 0.5]])
    expected = [[2 / 3, 1 / 3, 0, 0], [0, 0, 0, 1], [0.5, 0, 0.5, 0]]
    np.testing.assert_allclose(regions.pooling(boxes, 2), expected, atol=1e-6)


@needs_images
def test_the_real_default_detector_on_generated_pictures():
    scene = halves("skyblue", "skyblue", (400, 300))
    ImageDraw.Draw(scene).ellipse((40, 120, 200, 270), "red")
    pictures = [scene, Image.new("RGB", (1, 900))]
    default = detector.load()
    found, blank = default(pictures)
    assert default.identity == IDENTITY
    for each in found, blank:
        assert each.features.shape == (len(each.boxes), 384) and np.isfinite(each.features).all()
        assert 0 < len(each.boxes) == len(each.labels) == len(each.scores) <= 36
    assert pairwise_iou(np.array([[0.4, 0.1, 0.9, 0.5]]), found.boxes).max() > 0.7
    (described,) = default(pictures[:1], [found.boxes])
    np.testing.assert_allclose(described.features, found.features, atol=1e-3)


def test_the_core_never_imports_the_extras_libraries():
    code = """
import sys, wsgg.api, wsgg.training.jobs, wsgg.predict, wsgg.building.build
assert not {"torch", "transformers", "timm"} & sys.modules.keys()
sys.modules["timm"] = None
wsgg.api.detectors.load()
"""
    env = os.environ | {"PYTHONPATH": str(support.ROOT)}
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, env=env)
    assert "UserError: the default detector needs the images extra" in result.stderr
