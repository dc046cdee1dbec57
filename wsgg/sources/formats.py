"""Tells a file's format from its name and its first bytes."""

import pathlib
import re
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from wsgg.data import graph_lines
from wsgg.data.names import PHOTO_SUFFIX
from wsgg.sources import coco, json_files, own, tables, visual_genome, vrd
from wsgg.sources.columns import Named
from wsgg.sources.image import Dropped, Image, Source
from wsgg.utils import files
from wsgg.utils.errors import UserError


class Hints(NamedTuple):
    """What a command knows that a file may not say."""

    columns: Named = Named()
    photos: Mapping[str, pathlib.Path] = {}  # for their sizes, where boxes are in pixels


_NO_HINTS = Hints()


def source(path: pathlib.Path, hints: Hints = _NO_HINTS, reparse: bool = False) -> Source:
    """With `reparse`, the lines of `wsgg.parse` give their captions, and ids are optional."""
    if path.exists() and not path.is_file():
        raise UserError(f"{path}: is a folder, a device or a pipe; name a file")
    suffix = path.suffix.lower()
    if suffix in (".h5", ".hdf5"):
        return visual_genome.sgg(path, hints.photos)
    if suffix in (".jsonl", ".ndjson") or (suffix != ".json" and _has_json_lines(path)):
        return Source(own.images(graph_lines.read(path), reparse))
    if suffix == ".json":
        return _json(path, hints, reparse)
    table = tables.find(path, hints.columns, reparse and suffix not in (".csv", ".tsv"))
    if not table:
        lines = enumerate(files.read_lines(path, "caption file"))
        return Source(Image(n, f"{path}: line {n + 1}", captions=[s.strip()]) for n, s in lines)
    if not (table.names_images or reparse):
        raise UserError(
            f"{path}: has no column that names the image, such as image_id or file; "
            "--image_column names another"
        )
    return Source(tables.read(table))


def each_caption(path: pathlib.Path, hints: Hints = _NO_HINTS) -> Iterator[Image | Dropped]:
    """A file's captions in order, each as an image with that one caption."""
    for image in source(path, hints, reparse=True).images:
        if isinstance(image, Image):
            yield from (image._replace(captions=[caption]) for caption in image.captions)
        else:
            yield image


def _has_json_lines(path: pathlib.Path) -> bool:
    with files.reading(path, "file"), path.open("rb") as file:
        return bool(re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', file.read(100)))


def _json(path: pathlib.Path, hints: Hints, reparse: bool) -> Source:
    key = json_files.first_key(path)
    if key in coco.KEYS:
        return Source(coco.images(path))
    if key is not None:
        if PHOTO_SUFFIX.search(key):
            return vrd.source(path, hints.photos)
        return Source(own.images(graph_lines.read(path), reparse))
    first = next(json_files.items(path), None)
    keys = set(first) if isinstance(first, dict) else set()
    if "regions" in keys:
        return Source(visual_genome.regions(path), is_public=True)
    if "relationships" in keys:
        return Source(visual_genome.relationships(path, hints.photos), is_public=True)
    if {"image_id", "caption"} <= keys:
        return Source(coco.captions(path, "item"))
    entries = enumerate(json_files.items(path), 1)
    graphs = (graph_lines.check(entry, f"{path}: entry {number}") for number, entry in entries)
    return Source(own.images(graphs, reparse))
