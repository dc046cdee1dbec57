"""Our annotation formats, in the order in which they are asked.

The last three take whatever is left, so a new format goes above them.
"""

import re
from collections.abc import Iterator
from typing import Any

from wsgg.data import graph_lines
from wsgg.data.names import PHOTO_SUFFIX
from wsgg.sources import coco, json_files, tables, visual_genome, vrd
from wsgg.sources.formats import FORMATS, AnnotationFile, Format, GraphFormat
from wsgg.sources.image import AnnotatedImages, Image
from wsgg.utils import files
from wsgg.utils.errors import UserError


@FORMATS.register("vg-sgg")
class GenomeBenchmark(Format):
    """VG-SGG.h5: Xu's split of Visual Genome."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it is an HDF5 file."""
        return file.suffix in (".h5", ".hdf5")

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Its boxed triples, splits and classes."""
        return visual_genome.sgg(file.path, file.hints.photos)


@FORMATS.register("vg-regions")
class GenomeRegions(Format):
    """Visual Genome's region_descriptions.json."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it lists entries with regions."""
        return "regions" in file.entry_keys

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """The regions' phrases, as captions."""
        return AnnotatedImages(visual_genome.regions(file.path), is_public=True)


@FORMATS.register("vg-relationships")
class GenomeRelationships(Format):
    """Visual Genome's relationships.json."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it lists entries with relationships."""
        return "relationships" in file.entry_keys

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Its boxed triples."""
        images = visual_genome.relationships(file.path, file.hints.photos)
        return AnnotatedImages(images, is_public=True)


@FORMATS.register("coco")
class Coco(Format):
    """COCO's caption files."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it starts with one of COCO's keys."""
        return file.first_key in coco.KEYS

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Its images, then its captions."""
        return AnnotatedImages(coco.images(file.path))


@FORMATS.register("coco-results")
class CocoResults(Format):
    """COCO's captions as a bare list, which captioning systems write."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it lists entries with an image's id and a caption."""
        return {"image_id", "caption"} <= file.entry_keys

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Its captions."""
        return AnnotatedImages(coco.captions(file.path, "item"))


@FORMATS.register("vrd")
class Vrd(Format):
    """The annotations of Visual Relationship Detection."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether its keys are photos' names."""
        return bool(PHOTO_SUFFIX.search(file.first_key or ""))

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Its boxed triples and classes."""
        return vrd.source(file.path, file.hints.photos)


@FORMATS.register("graph-lines")
class GraphLines(GraphFormat):
    """Scene graph JSON Lines: docs/formats.md."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it is named as JSON Lines, or starts with a JSON object."""
        if file.suffix in (".jsonl", ".ndjson"):
            return True
        if file.suffix == ".json":
            return file.first_key is not None
        with files.reading(file.path, "file"), file.path.open("rb") as stream:
            return bool(re.match(rb'(\xef\xbb\xbf)?\s*\{\s*"', stream.read(100)))

    def graphs(self, file: AnnotationFile) -> Iterator[tuple[Any, str]]:
        """Each line, and its place."""
        return graph_lines.unchecked(file.path)


@FORMATS.register("graph-list")
class GraphList(GraphFormat):
    """The same graphs as one JSON list."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it is any other .json file."""
        return file.suffix == ".json"

    def graphs(self, file: AnnotationFile) -> Iterator[tuple[Any, str]]:
        """Each entry, and its place."""
        for number, entry in enumerate(json_files.items(file.path), 1):
            yield entry, f"{file.path}: entry {number}"


@FORMATS.register("table")
class CaptionTable(Format):
    """Captions as CSV, TSV or .xlsx. For `wsgg.parse`, also text with a caption to a line."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Always: a table can have any name."""
        return True

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """A part of an image for each row."""
        path, may_be_prose = file.path, file.reparse and file.suffix not in (".csv", ".tsv")
        table = tables.find(path, file.hints.columns, may_be_prose)
        if not table:
            lines = enumerate(files.read_lines(path, "caption file"))
            return AnnotatedImages(
                Image(n, f"{path}: line {n + 1}", captions=[line.strip()]) for n, line in lines
            )
        if not (table.names_images or file.reparse):
            raise UserError(
                f"{path}: has no column that names the image, such as image_id or file; "
                "--image_column names another"
            )
        return AnnotatedImages(tables.read(table))
