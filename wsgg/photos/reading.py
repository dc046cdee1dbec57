"""Photos as people have them, as upright RGB pictures."""

import os
import pathlib
import re
import warnings
from typing import Any, NamedTuple

import numpy as np
from PIL import ExifTags, Image, ImageOps

from wsgg import limits
from wsgg.errors import UserError
from wsgg.names import PHOTO_SUFFIX

_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")


class UnreadableError(UserError):
    pass


class Photo(NamedTuple):
    picture: Image.Image  # perhaps smaller than the file's
    width: int  # the file's, upright
    height: int


def find(path: pathlib.Path) -> dict[str, pathlib.Path]:
    """The photos in and under a folder, by their paths from it. Not hidden ones, or our own."""
    if path.is_file():
        return {path.name: path}
    if not path.is_dir():
        raise UserError(f"{path}: isn't a folder of photos")
    found, seen = {}, set()
    for folder, subfolders, names in os.walk(path, followlinks=True):
        is_new = (real := os.path.realpath(folder)) not in seen
        seen.add(real)
        subfolders[:] = sorted(n for n in subfolders if is_new and not re.match(r"\.|__MACOSX", n))
        for name in names if is_new else ():
            if PHOTO_SUFFIX.search(name) and not re.search(r"^\.|\.graph\.png$", name):
                file = pathlib.Path(folder, name)
                found[file.relative_to(path).as_posix()] = file
    if not found:
        raise UserError(f"{path}: holds no photos")
    return dict(sorted(found.items()))


def read(source: Any, longer_side: int) -> Photo:
    """From a path, a Pillow image or an array of pixels, no larger than `longer_side`."""
    if isinstance(source, np.ndarray):
        if source.dtype != np.uint8:
            raise UserError(f"a photo's pixels must be uint8, not {source.dtype}")
        source = Image.fromarray(source)
    if isinstance(source, Image.Image):
        return _upright(source, longer_side)
    try:
        # Pillow warns of large pictures and of odd EXIF data.
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(source, formats=_FORMATS) as image,
        ):
            if image.width * image.height > limits.PIXELS:
                raise ValueError(f"it has over {limits.PIXELS // 10**6} megapixels")
            size = image.size
            scale = min(1, longer_side / max(size))
            image.draft("RGB", (round(scale * size[0]) or 1, round(scale * size[1]) or 1))
            return _upright(image, longer_side, size)
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        unknown = isinstance(error, Image.UnidentifiedImageError)
        problem = f"it isn't {', '.join(_FORMATS[:-1])} or {_FORMATS[-1]}" if unknown else error
        raise UnreadableError(f"{source}: can't be read: {problem}") from error


def _upright(image: Image.Image, longer_side: int, size: tuple[int, int] | None = None) -> Photo:
    width, height = size or image.size
    if image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8):
        width, height = height, width
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith(("I", "F")):  # Converting would clip all but the darkest greys.
        values = np.asarray(image)
        top = 65535 if image.mode.startswith("I;16") else max(values.max(), 1)
        image = Image.fromarray((values.clip(0) * (255 / top)).round().astype(np.uint8))
    if image.has_transparency_data:
        image = image.convert("RGBA")
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image)
    image = image.convert("RGB")
    image.thumbnail((longer_side, longer_side), Image.Resampling.BILINEAR)
    return Photo(image, width, height)
