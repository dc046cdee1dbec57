"""Reading photos."""

import io

import numpy as np
import pytest
from PIL import ExifTags, Image, ImageOps

from tests import support
from tests.frozen_graph import BLUE, RED, halves
from wsgg.data import photo_files
from wsgg.utils.errors import UserError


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
    monkeypatch.setattr("wsgg.utils.limits.PIXELS_COSTLY", 10**6)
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
