"""What an annotation format is, and reading a file in whichever format recognises it."""

import abc
import dataclasses
import functools
import pathlib
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wsgg.data import graph_lines
from wsgg.sources import json_files, own
from wsgg.sources.columns import Named
from wsgg.sources.image import AnnotatedImages, Dropped, Image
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
        if self.suffix != ".json" or self.first_key is not None:
            return set()
        first = next(json_files.items(self.path), None)
        return set(first) if isinstance(first, dict) else set()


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

    @abc.abstractmethod
    def graphs(self, file: AnnotationFile) -> Iterator[tuple[Any, str]]:
        """For each image, a dict with the keys of such a line, and its place for messages."""

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Checks each of the `graphs`, and makes an image of it."""
        checked = (graph_lines.check(fields, where) for fields, where in self.graphs(file))
        return AnnotatedImages(own.images(checked, file.reparse))


FORMATS: Registry[type[Format]] = Registry("format", ["wsgg.sources.built_in"])
_NO_HINTS = Hints()


def source(path: pathlib.Path, hints: Hints = _NO_HINTS, reparse: bool = False) -> AnnotatedImages:
    """Reads a file in the first format that recognises it. Users' formats are asked before ours.

    With `reparse`, the lines of `wsgg.parse` give their captions, and ids are optional.
    """
    if path.exists() and not path.is_file():
        raise UserError(f"{path}: is a folder, a device or a pipe; name a file")
    file = AnnotationFile(path, hints, reparse)
    kinds = sorted(FORMATS.entries().values(), key=lambda kind: kind.__module__.startswith("wsgg."))
    readers = (kind() for kind in kinds)
    # There is always one, as any other file is taken for a table.
    return next(reader for reader in readers if reader.recognises(file)).read(file)


def each_caption(path: pathlib.Path, hints: Hints = _NO_HINTS) -> Iterator[Image | Dropped]:
    """A file's captions in order, each as an image with that one caption."""
    for image in source(path, hints, reparse=True).images:
        if isinstance(image, Image):
            yield from (image._replace(captions=[caption]) for caption in image.captions)
        else:
            yield image
