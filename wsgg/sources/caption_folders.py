"""Finding the captions that lie in a folder of photos."""

import itertools
import logging
import pathlib
import re
from collections.abc import Iterable, Iterator

from wsgg.data import archives, graph_lines
from wsgg.sources import formats, sidecars, unknown
from wsgg.sources.image import AnnotatedImages, Dropped, Image
from wsgg.utils import files
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)
_METADATA = re.compile(r"(?i)(.*/)?metadata\.(jsonl|csv|parquet)")
_TABLE = re.compile(r"(?i).*\.(csv|tsv|xlsx|jsonl?|parquet|txt)")
_MOST_TRIED = 20


def source(folder: pathlib.Path, hints: formats.Hints, reparse: bool) -> AnnotatedImages:
    """The first that it has of: metadata files, texts beside photos, archives, one other file."""
    names = list(files.walk(folder))
    tars = [name for name in names if name.lower().endswith(".tar")]
    if not (parts := list(filter(_METADATA.fullmatch, names))):
        if beside := sidecars.pairs(names):
            _log.info("Reading the text files beside %d photos of %s", len(beside), folder)
            return AnnotatedImages(_with_splits(sidecars.images(folder, beside)))
        parts = tars or [name for name in names if _has_photos(folder / name)]
    if not parts:
        return _only_file(folder, names, hints, reparse)
    _log.info("Reading the captions of %s%s", folder / parts[0], " and others" * (len(parts) > 1))
    images = (_moved(formats.source(folder / n, hints, reparse).images, n) for n in parts)
    return AnnotatedImages(_with_splits(itertools.chain.from_iterable(images)))


def _has_photos(path: pathlib.Path) -> bool:
    try:
        return path.suffix.lower() == ".parquet" and bool(archives.photo_column(path))
    except ValueError:
        return True  # Reading it says how it is damaged.


def _moved(images: Iterable[Image | Dropped], part: str) -> Iterator[Image | Dropped]:
    """A file in a subfolder names its photos from there. Its ids are its own, too."""
    inside = part[: part.rfind("/") + 1]
    for image in images:
        if isinstance(image, Image):
            file = inside + image.key.name
            image = image._replace(id=file, file=file)
        yield image


def _with_splits(images: Iterable[Image | Dropped]) -> Iterator[Image | Dropped]:
    """As Hugging Face does, from a folder or an archive such as test/ or train-0001.parquet."""
    for image in images:
        if isinstance(image, Image) and not image.split:
            parts = image.file.split("/")[:-1]
            words = [*parts, *re.split(r"[-_.\d]", "-".join(filter(archives.is_archive, parts)))]
            split = next(filter(graph_lines.is_split, words), "")
            image = image._replace(split=graph_lines.split_name(split, image.where))
        yield image


def _only_file(
    folder: pathlib.Path, names: list[str], hints: formats.Hints, reparse: bool
) -> AnnotatedImages:
    """Of files that read as captions, there must be just one: another may be an older version."""
    found, problems = list[str](), list[str]()
    tried = sorted(filter(_TABLE.fullmatch, names), key=lambda name: name.count("/"))
    for name in tried[:_MOST_TRIED]:
        try:
            firsts = itertools.islice(formats.source(folder / name, hints).images, 200_000)
            if any(isinstance(each, Image) and (each.captions or each.is_part) for each in firsts):
                found.append(name)
        except UserError as error:
            problems.append(str(error))
    if len(found) > 1:
        raise UserError(f"{folder}: both {found[0]} and {found[1]} hold captions; name one")
    if not found:
        why = problems[0] if problems else unknown.ACCEPTED
        raise UserError(f"{folder}: holds no captions that can be read; name their file. {why}")
    _log.info("Reading the captions of %s", folder / found[0])
    return formats.source(folder / found[0], hints, reparse)
