"""What an annotation format is, and reading a file in whichever format recognises it."""

import abc
import codecs
import dataclasses
import functools
import os
import pathlib
import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wsgg.data import graph_lines
from wsgg.sources import json_files, own
from wsgg.sources.columns import Named
from wsgg.sources.image import AnnotatedImages, Dropped, Image
from wsgg.utils import files, remote
from wsgg.utils.errors import UserError
from wsgg.utils.registry import Registry


class Hints(NamedTuple):
    """What a command knows that a file may not say."""

    columns: Named = Named()
    photos: Mapping[str, pathlib.Path] = {}  # for their sizes, where boxes are in pixels


@dataclasses.dataclass
class AnnotationFile:
    """A file to read, with the little that formats look at to recognise it."""

    path: pathlib.Path
    hints: Hints
    reparse: bool  # Only its captions are wanted, even those that have a graph or lack an id.

    @property
    def suffix(self) -> str:
        """In lower case, such as ".json"."""
        return self.path.suffix.lower()

    @functools.cached_property
    def first_key(self) -> str | None:
        """The first key of a .json file that holds an object. None for any other file."""
        return json_files.first_key(self.path) if self.suffix == ".json" else None

    @functools.cached_property
    def entry_keys(self) -> set[str]:
        """The keys of the first entry of a .json file that holds a list. Empty for any other."""
        return self.keys_of("item") if self.first_key is None else set()

    def keys_of(self, prefix: str) -> set[str]:
        """The keys of the first entry of a .json file's list, such as "images.item"."""
        first = json_files.first(self.path, prefix) if self.suffix == ".json" else None
        return set(first) if isinstance(first, dict) else set()

    @functools.cached_property
    def start(self) -> bytes:
        """Its first bytes, without a byte order mark."""
        with files.reading(self.path, "file"), self.path.open("rb") as stream:
            return stream.read(4096).removeprefix(codecs.BOM_UTF8)

    @property
    def named_split(self) -> str:
        """The split that its name has, as "val_sceneGraphs.json" does, or ""."""
        words = filter(graph_lines.is_split, re.findall("[a-zA-Z]+", self.path.stem))
        splits = {graph_lines.split_name(word, "") for word in words}
        return splits.pop() if len(splits) == 1 else ""


class Format(abc.ABC):
    """A kind of annotation file. Decorate a subclass with `@FORMATS.register(name)`.

    `GraphFormat` is the easier one to subclass.
    """

    @abc.abstractmethod
    def recognises(self, file: AnnotationFile) -> bool:
        """Whether the file is in this format. It is asked of every file, so it should be quick."""

    @abc.abstractmethod
    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """The file's images, and what the file says of them all, such as their classes."""


class GraphFormat(Format):
    """A format that translates into scene graph JSON Lines, and so is checked as those are.

    examples/my_format.py is one.
    """

    is_public = False  # as `AnnotatedImages` has it

    @abc.abstractmethod
    def graphs(self, file: AnnotationFile) -> Iterator[tuple[Any, str]]:
        """For each image, a dict with the keys of such a line, and its place for messages."""

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Checks each of the `graphs`, and makes an image of it."""
        checked = (graph_lines.check(fields, where) for fields, where in self.graphs(file))
        return AnnotatedImages(own.images(checked, file.reparse), is_public=self.is_public)


# Formats are asked in this order, and the last module's take whatever is left.
_MODULES = ("graph_formats", "caption_formats", "general_formats")
FORMATS: Registry[type[Format]] = Registry("format", [f"wsgg.sources.{name}" for name in _MODULES])
_NO_HINTS = Hints()


def source(path: pathlib.Path, hints: Hints = _NO_HINTS, reparse: bool = False) -> AnnotatedImages:
    """Reads a file in the first format that recognises it, or the captions that lie in a folder.

    With `reparse`, the lines of `wsgg.parse` give their captions, and ids are optional.
    """
    if path.is_dir():
        from wsgg.sources import caption_folders

        return caption_folders.source(path, hints, reparse)
    file = AnnotationFile(path, hints, reparse)
    return format_of(file).read(file)


def format_of(file: AnnotationFile) -> Format:
    """Users' formats are asked before ours. Any other text is taken for a table."""
    if file.path.exists() and not file.path.is_file():
        raise UserError(f"{file.path}: is a device or a pipe; name a file")

    def rank(kind: type[Format]) -> int:
        module = kind.__module__.removeprefix("wsgg.sources.")
        return _MODULES.index(module) if module in _MODULES else -1

    readers = (kind() for kind in sorted(FORMATS.entries().values(), key=rank))
    return next(reader for reader in readers if reader.recognises(file))


def unchecked_graphs(
    name: str | os.PathLike, hints: Hints = _NO_HINTS
) -> Iterator[tuple[Any, str]]:
    """A file's graphs as the lines of scene graph JSON Lines, each with its place for messages."""
    path = pathlib.Path(name)
    if remote.is_uri(name) or path.suffix.lower() == ".jsonl" or not path.is_file():
        yield from graph_lines.unchecked(remote.as_path(name))
    elif isinstance(reader := format_of(file := AnnotationFile(path, hints, False)), GraphFormat):
        yield from reader.graphs(file)
    else:
        for image in reader.read(file).images:
            if isinstance(image, Image) and image.captions and not image.graphs:
                raise UserError(f"{path}: holds captions, and no graphs; wsgg.parse makes those")
            if isinstance(image, Image):
                yield own.fields(image), image.where


def graphs(name: str | os.PathLike, hints: Hints = _NO_HINTS) -> Iterator[graph_lines.Graph]:
    """The same, checked."""
    return (graph_lines.check(*line) for line in unchecked_graphs(name, hints))


def each_caption(path: pathlib.Path, hints: Hints = _NO_HINTS) -> Iterator[Image | Dropped]:
    """A file's captions in order, each as an image with that one caption."""
    for image in source(path, hints, reparse=True).images:
        if isinstance(image, Image):
            yield from (image._replace(captions=[caption]) for caption in image.captions)
        else:
            yield image
