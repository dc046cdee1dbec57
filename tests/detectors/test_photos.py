"""Reading photos, both detectors, and extraction."""

import importlib.util
import io
import os
import shutil

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageDraw, ImageOps

from tests import frozen_graph, layouts, support
from tests.frozen_graph import BLUE, RED, halves
from wsgg.data import extractors, features, photo_files
from wsgg.detectors import detector, extraction
from wsgg.utils.boxes import pairwise_iou
from wsgg.utils.errors import UserError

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
        photo = photo_files.read(path, 30)
        assert (photo.width, photo.height, photo.picture.size) == (60, 40, (30, 20))
        np.testing.assert_allclose(np.asarray(photo.picture)[10, [3, 26]], [RED, BLUE], atol=12)

    greys = {
        "clear": (Image.new("RGBA", (4, 4), (0, 0, 0, 0)), 255),
        "grey": (Image.new("L", (4, 4), 100), 100),
        "deep": (Image.fromarray(np.full((4, 4), 100 * 257, np.uint16)), 100),
    }
    for name, (picture, expected) in greys.items():
        picture.save(tmp_path / f"{name}.png")
        assert (
            photo_files.read(tmp_path / f"{name}.png", 9).picture.getpixel((0, 0))
            == (expected,) * 3
        )


def test_fifty_megapixels_are_read_and_more_than_the_limit_is_not(tmp_path, monkeypatch):
    halves(size=(8660, 5774)).save(tmp_path / "large.jpg")
    photo = photo_files.read(tmp_path / "large.jpg", 1024)
    assert (photo.width, photo.picture.size) == (8660, (1024, 683))
    Image.new("1", (13000, 12000)).save(tmp_path / "huge.png")
    with pytest.raises(UserError, match=r"huge\.png: .* over 150 megapixels"):
        photo_files.read(tmp_path / "huge.png", 1024)
    monkeypatch.setattr("wsgg.limits.PIXELS_WEBP_AVIF", 10**6)
    halves(size=(1001, 1000)).save(tmp_path / "wide.webp")
    with pytest.raises(UserError, match=r"wide\.webp: .* over 1 megapixels"):
        photo_files.read(tmp_path / "wide.webp", 1024)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_sizes_and_boxes_are_the_upright_ones(tmp_path, suffix, orientation):
    stored, exif = Image.new("RGB", (64, 48)), Image.Exif()
    stored.paste("white", (8, 0, 32, 16))
    exif[ExifTags.Base.Orientation] = orientation
    stored.save(tmp_path / f"x.{suffix}", exif=exif, quality=95)
    stored.getexif()[ExifTags.Base.Orientation] = orientation
    expected = ImageOps.exif_transpose(stored)
    photo = photo_files.read(tmp_path / f"x.{suffix}", 99)
    assert (photo.width, photo.height) == photo.picture.size == expected.size
    assert np.abs(np.asarray(photo.picture, int) - expected).mean() < 3
    box = photo_files.Frame(64, 48, orientation).upright(np.array([0, 8, 16, 32]))
    assert tuple((box[[1, 0, 3, 2]] * (expected.size * 2)).round()) == expected.getbbox()


def test_odd_tags_values_and_shapes(tmp_path):
    for name in "mistyped_exif.jpg", "rotated.tif":
        photo = photo_files.read(support.FAULTS / name, 99)
        assert (photo.width, photo.height) == photo.picture.size == (48, 64)
    values = np.array([[np.nan, np.inf, 0.25, 1]], np.float32)
    Image.fromarray(values).save(tmp_path / "float.tif")
    greys = np.asarray(photo_files.read(tmp_path / "float.tif", 9).picture)[0, :, 0]
    assert greys.tolist() == [0, 0, 64, 255]
    for size, reduced in ((2, 20_000), (1, 1024)), ((20_000, 2), (1024, 1)):
        assert photo_files.read(Image.new("RGB", size), 1024).picture.size == reduced


@pytest.mark.parametrize("kind", ["JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF"])
def test_a_damaged_file_is_read_or_named_and_nothing_else(kind):
    rng, data, exif = np.random.default_rng(0), io.BytesIO(), Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    halves().save(data, kind, exif=exif)
    refused = 0
    for _ in range(60):
        damaged = np.frombuffer(data.getvalue(), np.uint8).copy()
        damaged[rng.integers(min(len(damaged), 400), size=4)] = rng.integers(256, size=4)
        try:
            assert min(photo_files.read(damaged.tobytes(), 64).picture.size) > 0
        except photo_files.UnreadableError:
            refused += 1
    assert refused


def test_large_pictures_are_decoded_one_at_a_time_and_never_copied(tmp_path):
    halves(size=(8000, 6000)).convert("RGBA").save(tmp_path / "a.png", compress_level=1)
    code = f"""
import concurrent.futures, re
from wsgg.data import photo_files
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024
before = peak()
with concurrent.futures.ThreadPoolExecutor(4) as pool:
    photos = list(pool.map(photo_files.read, ["{tmp_path}/a.png"] * 4, [1024] * 4))
print((peak() - before) / (8000 * 6000 * 4), *photos[3].picture.getpixel((1000, 700)))
"""
    copies, *colour = support.python(code).stdout.split()
    assert float(copies) < 2.5 and tuple(map(int, colour)) == BLUE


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
    done = extraction.extract(detector.load(graph), photo_files.find(photos), out)
    assert (done.written, done.kept, done.skipped) == (1, 2, [])
    assert features.load(out / "x.PNG.npz").labels == ["3", "1"]

    before = support.contents(out)
    with pytest.raises(UserError, match=r"has features of faster-rcnn/1/\S+, and those of"):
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
    from wsgg.detectors import regions

    boxes = np.array([[0, 0, 0.5, 0.75], [1, 1, 1, 1], [-0.2, 0, 1.1, 0.5]])
    expected = [[2 / 3, 1 / 3, 0, 0], [0, 0, 0, 1], [0.5, 0, 0.5, 0]]
    np.testing.assert_allclose(regions.pooling(boxes, 2), expected, atol=1e-6)


@needs_images
def test_the_real_default_detector_on_generated_pictures(tmp_path):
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

    def identity_of_a_copy():
        default._detr.save_pretrained(tmp_path / "detr-resnet-50")
        default._dino.save_pretrained(tmp_path / "dinov2-small")
        return default._identity(tmp_path)

    assert identity_of_a_copy() == IDENTITY
    next(default._dino.encoder.parameters()).data += 1
    with pytest.raises(UserError, match="are needed"):
        extractors.check(identity_of_a_copy(), IDENTITY, "")


def test_the_core_never_imports_the_extras_libraries():
    code = """
import sys, wsgg.api, wsgg.training.jobs, wsgg.predict, wsgg.building.build
assert not {"torch", "transformers", "timm"} & sys.modules.keys()
sys.modules["timm"] = None
wsgg.api.detectors.load()
"""
    assert "UserError: the default detector needs the images extra" in support.python(code).stderr
