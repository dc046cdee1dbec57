"""Tells a file's format from its name and its first bytes."""

import pathlib
from collections.abc import Iterator

from wsgg import files
from wsgg.data import graph_lines
from wsgg.errors import UserError
from wsgg.names import PHOTO_SUFFIX
from wsgg.sources import coco, json_files, own, tables, visual_genome, vrd
from wsgg.sources.image import Image, Source

_NO_HEADER = "has no header that names a caption column, such as image_id,caption"


def source(path: pathlib.Path, reparse: bool = False) -> Source:
    """With `reparse`, the lines of `wsgg.parse` give their captions, and ids are optional."""
    suffix = path.suffix.lower()
    if suffix in (".h5", ".hdf5"):
        return visual_genome.sgg(path)
    if suffix in (".jsonl", ".ndjson"):
        return Source(own.images(graph_lines.read(path), reparse))
    if suffix == ".json":
        return _json(path, reparse)
    may_be_prose = reparse and suffix not in (".csv", ".tsv")
    layout = tables.find_layout(path, may_be_prose)
    if may_be_prose and (not layout or layout.id is None):
        lines = enumerate(files.read_lines(path, "caption file"))
        return Source(Image(n, f"{path}: line {n + 1}", captions=[s.strip()]) for n, s in lines)
    if not layout:
        raise UserError(f"{path}: {_NO_HEADER}")
    if layout.id is None and not reparse:
        raise UserError(f"{path}: has no column that names the image, such as image_id or file")
    return Source(tables.read(path, layout))


def each_caption(path: pathlib.Path) -> Iterator[Image]:
    """A file's captions in order, each as an image with that one caption."""
    for image in source(path, reparse=True).images:
        if isinstance(image, Image):
            yield from (image._replace(captions=[caption]) for caption in image.captions)


def _json(path: pathlib.Path, reparse: bool) -> Source:
    key = json_files.first_key(path)
    if key in coco.KEYS:
        return Source(coco.images(path))
    if key is not None:
        is_vrd = PHOTO_SUFFIX.search(key)
        return vrd.source(path) if is_vrd else Source(own.images(graph_lines.read(path), reparse))
    first = next(json_files.items(path), None)
    keys = set(first) if isinstance(first, dict) else set()
    if "regions" in keys:
        return Source(visual_genome.regions(path), is_public=True)
    if "relationships" in keys:
        return Source(visual_genome.relationships(path), is_public=True)
    if {"image_id", "caption"} <= keys:
        return Source(coco.captions(path, "item"))
    entries = enumerate(json_files.items(path), 1)
    graphs = (graph_lines.check(entry, f"{path}: entry {number}") for number, entry in entries)
    return Source(own.images(graphs, reparse))
