"""Captions in a text file beside each photo, in a folder or in a tar."""

import pathlib
import tarfile
from collections.abc import Iterable, Iterator

from wsgg.data import archives, photo_files
from wsgg.sources.image import Dropped, Image
from wsgg.utils import files
from wsgg.utils.errors import UserError

_SUFFIXES = (".txt", ".caption")


def pairs(names: Iterable[str]) -> list[tuple[str, str]]:
    """Of these files, each photo with its text file: a.jpg with a.txt, or with a.jpg.txt."""
    names = list(names)
    texts = {_stem(name): name for name in names if name.lower().endswith(_SUFFIXES)}
    photos = filter(photo_files.is_photo, names)
    found = ((photo, texts.get(photo.lower()) or texts.get(_stem(photo))) for photo in photos)
    return [(photo, text) for photo, text in found if text]


def images(folder: pathlib.Path, found: Iterable[tuple[str, str]]) -> Iterator[Image | Dropped]:
    """An image for each of the `pairs`. Each line of its file is a caption."""
    for photo, text in found:
        with files.reading(where := str(folder / text), "caption file"):
            lines = archives.read(folder / text).decode("utf-8-sig").splitlines()
        captions = list(filter(None, map(str.strip, lines)))
        yield Image(photo, where, file=photo, captions=captions, is_part=True)


def in_tar(path: pathlib.Path) -> Iterator[Image | Dropped]:
    """The images of a WebDataset shard, named as `archives` names them."""
    try:
        names = [f"{path.name}/{name}" for name in archives.members(path)]
    except (OSError, tarfile.TarError) as error:
        raise UserError(f"{path}: isn't a whole, uncompressed tar: {error}") from error
    if not (found := pairs(names)):
        raise UserError(f"{path}: holds no photo with a .txt file of its name")
    return images(path.parent, found)


def _stem(name: str) -> str:
    return name.rpartition(".")[0].lower()
