"""Photos as people have them, as upright RGB pictures."""

import contextlib
import io
import math
import os
import pathlib
import tarfile
import warnings
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import IO, NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, TiffImagePlugin

from wsgg.data import archives
from wsgg.data.names import PHOTO_SUFFIX, Names
from wsgg.utils import files, limits
from wsgg.utils.errors import UserError

Source = str | os.PathLike | bytes | bytearray | memoryview | IO[bytes] | Image.Image | np.ndarray
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF")
_COSTLY = ("WEBP", "AVIF", "HEIF")
_TURNS = {  # by EXIF's orientation; from 5 on, width and height change places
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}
_LARGE = 16_000_000  # A picture of more pixels is decoded alone, and reduced at once.
_TILE = 1500
# One thread, not a lock: the memory that a thread frees is kept for that thread.
_large_decoder = ThreadPoolExecutor(1)
pillow_heif.register_heif_opener()


class UnreadableError(UserError):
    """A photo is damaged, too large, or in a format that isn't read."""


class Photo(NamedTuple):
    """A decoded photo, upright and in RGB."""

    picture: Image.Image  # perhaps smaller than the file's
    width: int  # the file's, upright
    height: int


class Frame(NamedTuple):
    """A photo's size as it is stored, and its EXIF orientation. Data sets' boxes refer to this."""

    width: int
    height: int
    orientation: int = 1

    @property
    def upright_size(self) -> tuple[int, int]:
        """The width and height once the photo is turned upright."""
        return (self.height, self.width) if self.orientation >= 5 else (self.width, self.height)

    def upright(self, pixels: np.ndarray) -> np.ndarray:
        """Boxes [..., 4] in these pixels, as fractions of the upright photo."""
        boxes = (pixels / ([self.height, self.width] * 2)).clip(0, 1)
        ys, xs = boxes[..., ::2], boxes[..., 1::2]
        if self.orientation in (3, 4, 6, 7):
            ys = 1 - ys[..., ::-1]
        if self.orientation in (2, 3, 7, 8):
            xs = 1 - xs[..., ::-1]
        return np.stack([xs, ys] if self.orientation >= 5 else [ys, xs], -1).reshape(boxes.shape)


def find(path: pathlib.Path) -> dict[str, pathlib.Path]:
    """The photos in and under a folder and in its archives, by their paths from it.

    Hidden files are left out.
    """
    if path.is_file() and not archives.is_archive(path.name):
        return {path.name: path}
    if not (path.is_dir() or path.is_file()):
        raise UserError(f"{path}: isn't a folder of photos")
    folder, names = (path, files.walk(path)) if path.is_dir() else (path.parent, [path.name])
    found = {name: folder / name for file in sorted(names) for name in _photos_in(folder, file)}
    if not found:
        raise UserError(f"{path}: holds no photos")
    return found


def _photos_in(folder: pathlib.Path, name: str) -> list[str]:
    if not archives.is_archive(name):
        return [name] if is_photo(name) else []
    try:
        return [f"{name}/{each}" for each in archives.members(folder / name) if is_photo(each)]
    except OSError, ValueError, tarfile.TarError:
        return [name]  # It is then skipped and named, as a damaged photo is.


def is_photo(name: str) -> bool:
    """Whether a file is named as a photo, and not as a picture that `predict` drew."""
    return bool(PHOTO_SUFFIX.search(name)) and not name.endswith(".graph.png")


def stamp(path: pathlib.Path) -> str:
    """A file's size and time, by which a later run tells that it has changed."""
    path = archives.holder(path)
    status = path.stat() if path.exists() else None
    return f"{status and status.st_size} {status and status.st_mtime_ns}"


def names_of(photos: Mapping[str, pathlib.Path]) -> Names:
    """An index to find these photos by name. Identical files in two folders are one photo."""
    return Names(photos, lambda a, b: archives.read(photos[a]) == archives.read(photos[b]))


def frame(path: pathlib.Path) -> Frame:
    """Reads a photo's size and orientation, without its pixels where the format allows."""
    with _refusing(path), _open(path) as image:
        return _frame(image)


def read(source: Source, longer_side: int, least_side: int | None = None) -> Photo:
    """Decodes a path, bytes, an open file, a Pillow image or pixels, reduced to `longer_side`.

    A JPEG is decoded at a half, a quarter or an eighth if that leaves `least_side`.
    """
    with _refusing(source):
        if isinstance(source, np.ndarray):
            if source.dtype != np.uint8:
                raise ValueError(f"its pixels must be uint8, not {source.dtype}")
            source = Image.fromarray(source)
        if isinstance(source, Image.Image):
            return _photo(source, longer_side)
        with contextlib.closing(_open(source)) as image:
            most = limits.PIXELS_COSTLY if image.format in _COSTLY else limits.PIXELS
            if image.width * image.height > most:
                raise ValueError(f"it has over {most // 10**6} megapixels")
            sides = longer_side, least_side or longer_side
            if image.width * image.height <= _LARGE:
                return _photo(image, *sides)
            return _large_decoder.submit(_large_photo, image, *sides).result()


def shrunk(picture: Image.Image, longer_side: int, resampling: Image.Resampling) -> Image.Image:
    """The picture reduced to `longer_side`, perhaps in place, and at least a pixel wide."""
    if min(picture.size) * longer_side < max(picture.size):
        return picture.resize(_reduced(picture.size, longer_side), resampling)
    picture.thumbnail((longer_side, longer_side), resampling)
    return picture


@contextlib.contextmanager
def _refusing(source: Source) -> Iterator[None]:
    name = source if isinstance(source, str | os.PathLike) else getattr(source, "name", "the photo")
    try:
        with warnings.catch_warnings(action="ignore"):  # of large pictures and odd EXIF data
            yield
    except Exception as error:  # A decoder can raise anything on a damaged file.
        problem = str(error) or type(error).__name__
        if isinstance(error, Image.UnidentifiedImageError):
            problem = f"it isn't {', '.join(_FORMATS[:-1])} or {_FORMATS[-1]}"
        raise UnreadableError(f"{name}: can't be read: {problem}") from error


def _open(source: str | os.PathLike | bytes | bytearray | memoryview | IO[bytes]) -> Image.Image:
    if isinstance(source, str | os.PathLike):
        if (path := pathlib.Path(source)).is_fifo():
            raise ValueError("it is a pipe")  # Opening it would wait for a writer.
        if archives.is_archive(path.name):
            archives.members(path)  # This says how it is damaged.
        if archives.holder(path) != path:
            return _open(archives.read(path))
        return Image.open(source, formats=_FORMATS)
    if isinstance(source, bytes | bytearray | memoryview):
        return Image.open(io.BytesIO(source), formats=_FORMATS)
    if not hasattr(source, "read"):
        raise ValueError(f"a {type(source).__name__} is no path, bytes, file, image or array")
    if source.seekable():
        source.seek(0)
    return _open(source.read())  # A copy, so that the caller's file stays open.


def _frame(image: Image.Image) -> Frame:
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return Frame(*image.size)  # Pillow turns it by itself.
    try:
        orientation = image.getexif().get(ExifTags.Base.Orientation)
    except Exception:  # Damaged tags don't spoil the picture.
        orientation = None
    return Frame(*image.size, next((known for known in _TURNS if known == orientation), 1))


def _photo(image: Image.Image, longer_side: int, least_side: int | None = None) -> Photo:
    if not image.width * image.height:
        raise ValueError("it has no pixels")
    stored = _frame(image)
    if least_side:
        image.draft("RGB", _reduced(image.size, least_side))
    is_large = image.width * image.height > _LARGE
    picture = _rgb(image, max(1, max(image.size) // (2 * longer_side)) if is_large else 1)
    if stored.orientation in _TURNS:
        picture = picture.transpose(_TURNS[stored.orientation])
    return Photo(shrunk(picture, longer_side, Image.Resampling.BILINEAR), *stored.upright_size)


def _large_photo(image: Image.Image, longer_side: int, least_side: int) -> Photo:
    with contextlib.closing(image):  # Its pixels are freed before the next one starts.
        return _photo(image, longer_side, least_side)


def _reduced(size: tuple[int, int], longer_side: int) -> tuple[int, int]:
    scale = min(1, longer_side / max(size))
    return round(scale * size[0]) or 1, round(scale * size[1]) or 1


def _rgb(image: Image.Image, factor: int) -> Image.Image:
    """Reduced by `factor`. It goes tile by tile, so that a large picture is never copied whole."""
    (width, height), side = image.size, factor * math.ceil(_TILE / factor)
    tiles = [
        (left, top, min(left + side, width), min(top + side, height))
        for top in range(0, height, side)
        for left in range(0, width, side)
    ]
    white = 0.0
    if image.mode.startswith("I;16"):
        white = 65535
    elif image.mode in ("I", "F"):
        white = max(1, *(_finite(image.crop(tile)).max() for tile in tiles))
    picture = Image.new("RGB", (math.ceil(width / factor), math.ceil(height / factor)))
    for tile in tiles:
        part = image.crop(tile)
        if white:  # Converting would clip all but the darkest greys.
            part = Image.fromarray((_finite(part).clip(0) * (255 / white)).round().astype(np.uint8))
        if part.has_transparency_data:
            part = part.convert("RGBA")
            part = Image.alpha_composite(Image.new("RGBA", part.size, "white"), part)
        picture.paste(part.convert("RGB").reduce(factor), (tile[0] // factor, tile[1] // factor))
    return picture


def _finite(image: Image.Image) -> np.ndarray:
    return np.nan_to_num(np.asarray(image), posinf=0, neginf=0)
