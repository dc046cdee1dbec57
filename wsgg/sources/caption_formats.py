"""The caption files of public data sets and of the field's tools, in the order they are asked."""

import re
from collections.abc import Iterator
from typing import Any

from wsgg.data import spreadsheets
from wsgg.data.names import is_photo_name
from wsgg.sources import coco, conceptual, json_files, sidecars, visual_genome
from wsgg.sources.flat_records import PHOTO_KEYS
from wsgg.sources.formats import FORMATS, AnnotationFile, Format, GraphFormat
from wsgg.sources.image import AnnotatedImages

Lines = Iterator[tuple[Any, str]]


@FORMATS.register("vg-regions")
class GenomeRegions(Format):
    """Visual Genome's region_descriptions.json."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it lists entries with regions."""
        return "regions" in file.entry_keys

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """The regions' phrases, as captions."""
        return AnnotatedImages(visual_genome.regions(file.path), is_public=True)


@FORMATS.register("karpathy")
class Karpathy(GraphFormat):
    """Karpathy's splits of COCO and Flickr, such as dataset_coco.json."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether its images have sentences."""
        may_be = file.first_key in ("images", "dataset")
        return may_be and "sentences" in file.keys_of("images.item")

    def graphs(self, file: AnnotationFile) -> Lines:
        """Each image's captions and split. Its "imgid" is only a position, and so isn't its id."""
        for number, entry in enumerate(json_files.items(file.path, "images.item"), 1):
            with json_files.layout(where := f"{file.path}: image {number}"):
                name = entry["filename"]
                texts = [s.get("raw") or " ".join(s["tokens"]) for s in entry["sentences"]]
                line = {"id": entry.get("cocoid", name), "file": name, "captions": texts}
            yield line | {"split": entry.get("split")}, where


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
        """Whether it lists entries with an image's id and a caption, and no photo's name."""
        return {"image_id", "caption"} <= file.entry_keys and not PHOTO_KEYS & file.entry_keys

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Its captions."""
        return AnnotatedImages(coco.captions(file.path, "item"))


@FORMATS.register("caption-map")
class CaptionMap(GraphFormat):
    """One JSON object of photos' names, each with a caption or a list of them."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether its first key names a photo, or is a number, and its values are texts."""
        key = file.first_key or ""
        is_name = is_photo_name(key) or re.search(r"\d", key)
        return bool(is_name) and json_files.first_value(file.path) in ('"', '["', "")

    def graphs(self, file: AnnotationFile) -> Lines:
        """Each photo's captions."""
        for name, captions in json_files.pairs(file.path):
            yield {"id": name, "captions": captions}, f"{file.path}: {name}"


@FORMATS.register("conceptual-captions")
class ConceptualCaptions(Format):
    """Conceptual Captions' TSV: a caption and a web address to a line, in either order."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether its first line is such a pair."""
        line = file.start.decode(errors="replace").strip().partition("\n")[0]
        return not spreadsheets.is_workbook(file.path) and bool(conceptual.split(line))

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Many of its photos are gone from the web, so missing ones are dropped."""
        images = conceptual.images(file.path, file.hints.photos, file.named_split)
        return AnnotatedImages(images, is_public=True)


@FORMATS.register("webdataset")
class WebDataset(Format):
    """A tar in which each photo has a text file of its name."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it is named as a tar."""
        return file.suffix == ".tar"

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Its captions."""
        return AnnotatedImages(sidecars.in_tar(file.path))
