"""The formats that any data can have. They are asked last, and the table takes what is left."""

import re
from collections.abc import Iterator
from typing import Any

from wsgg.data import graph_lines
from wsgg.sources import flat_records, json_files, tables, unknown
from wsgg.sources.formats import FORMATS, AnnotationFile, Format, GraphFormat
from wsgg.sources.image import AnnotatedImages, Image
from wsgg.utils import files
from wsgg.utils.errors import UserError

_LINES = (".jsonl", ".ndjson")
_KEYS = ("id", "file", "split", "objects", "relations", "captions", "caption")


@FORMATS.register("parquet")
class Parquet(Format):
    """A table of captions, perhaps with the photos themselves."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it starts as Parquet does."""
        return file.start.startswith(b"PAR1")

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """A part of an image for each row."""
        return _rows(tables.of_reader(flat_records.parquet(file.path), file.hints.columns), file)


@FORMATS.register("caption-records")
class CaptionRecords(Format):
    """A table's rows as JSON objects: Hugging Face's metadata.jsonl, and BLIP's lists."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether its first entry isn't one of our own lines."""
        if file.entry_keys:
            return flat_records.is_row(file.entry_keys)
        first = next(graph_lines.unchecked(file.path), [None])[0] if file.suffix in _LINES else None
        return isinstance(first, dict) and flat_records.is_row(set(first))

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """A part of an image for each entry."""
        reader = flat_records.json_entries(file.path, is_lines=file.suffix in _LINES)
        return _rows(tables.of_reader(reader, file.hints.columns), file)


@FORMATS.register("graph-lines")
class GraphLines(GraphFormat):
    """Scene graph JSON Lines: docs/formats.md."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it is named as JSON Lines, or starts with a JSON object that could be a line."""
        if file.suffix == ".json":
            return file.first_key in _KEYS or (bool(file.first_key) and b'"id"' in file.start)
        return file.suffix in _LINES or bool(re.match(rb'\s*\{\s*"', file.start))

    def graphs(self, file: AnnotationFile) -> Iterator[tuple[Any, str]]:
        """Each line, and its place."""
        return graph_lines.unchecked(file.path)


@FORMATS.register("graph-list")
class GraphList(GraphFormat):
    """The same graphs as one JSON list."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it is any other JSON list."""
        return file.suffix == ".json" and file.first_key is None

    def graphs(self, file: AnnotationFile) -> Iterator[tuple[Any, str]]:
        """Each entry, and its place."""
        for number, entry in enumerate(json_files.items(file.path), 1):
            yield entry, f"{file.path}: entry {number}"


@FORMATS.register("table")
class CaptionTable(Format):
    """Captions as CSV, TSV or .xlsx. For `wsgg.parse`, also text with a caption to a line."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Always, as a table can have any name. What is clearly something else is refused."""
        if kind := unknown.seems(file.start, file.suffix, file.first_key):
            raise UserError(f"{file.path}: seems to be {kind}. {unknown.ACCEPTED}")
        return True

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """A part of an image for each row."""
        path, may_be_prose = file.path, file.reparse and file.suffix not in (".csv", ".tsv")
        if table := tables.find(path, file.hints.columns, may_be_prose):
            return _rows(table, file)
        lines = enumerate(files.read_lines(path, "caption file"))
        return AnnotatedImages(
            Image(n, f"{path}: line {n + 1}", captions=[line.strip()]) for n, line in lines
        )


def _rows(table: tables.Table, file: AnnotationFile) -> AnnotatedImages:
    if not (table.names_images or file.reparse):
        raise UserError(
            f"{file.path}: has no column that names the image, such as image_id or file; "
            "--image_column names another"
        )
    return AnnotatedImages(tables.read(table))
