"""The public data sets of scene graphs, in the order in which they are asked."""

from collections.abc import Iterator
from typing import Any

from wsgg.data.names import PHOTO_SUFFIX
from wsgg.sources import gqa, json_files, open_images, psg, visual_genome, vrd
from wsgg.sources.formats import FORMATS, AnnotationFile, Format, GraphFormat
from wsgg.sources.image import AnnotatedImages

Lines = Iterator[tuple[Any, str]]


@FORMATS.register("vg-sgg")
class GenomeBenchmark(Format):
    """VG-SGG.h5: Xu's split of Visual Genome."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it is an HDF5 file."""
        return file.suffix in (".h5", ".hdf5")

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Its boxed triples, splits and classes."""
        return visual_genome.sgg(file.path, file.hints.photos)


@FORMATS.register("vg-scene-graphs")
class GenomeSceneGraphs(GraphFormat):
    """Visual Genome's scene_graphs.json."""

    is_public = True

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it lists entries with objects and relationships."""
        return {"objects", "relationships"} <= file.entry_keys

    def graphs(self, file: AnnotationFile) -> Lines:
        """Its objects, with their attributes, and their relations."""
        return visual_genome.scene_graphs(file.path, file.hints.photos)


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


@FORMATS.register("vrd")
class Vrd(Format):
    """The annotations of Visual Relationship Detection."""

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it maps photos' names to lists of entries."""
        is_by_photo = PHOTO_SUFFIX.search(file.first_key or "")
        return bool(is_by_photo) and json_files.first_value(file.path) in ("[{", "0")

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """Its boxed triples and classes."""
        return vrd.source(file.path, file.hints.photos)


@FORMATS.register("gqa")
class Gqa(GraphFormat):
    """GQA's train_sceneGraphs.json and val_sceneGraphs.json."""

    is_public = True

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether it maps ids to entries with a size and objects."""
        is_by_id = (file.first_key or "").removeprefix("n").isdecimal()
        if not (is_by_id and json_files.first_value(file.path) == "{"):
            return False
        return {"width", "objects"} <= next(json_files.pairs(file.path))[1].keys()

    def graphs(self, file: AnnotationFile) -> Lines:
        """Its graphs, in the split that the file is named for."""
        return gqa.graphs(file.path, file.named_split)


@FORMATS.register("psg")
class Psg(GraphFormat):
    """The Panoptic Scene Graph data set's psg.json."""

    is_public = True

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether its data are images with segments."""
        return file.first_key in psg.KEYS and "segments_info" in file.keys_of("data.item")

    def graphs(self, file: AnnotationFile) -> Lines:
        """Its segments' boxes, and their relations."""
        return psg.graphs(file.path)

    def read(self, file: AnnotationFile) -> AnnotatedImages:
        """With its classes."""
        entities, predicates = psg.classes(file.path)
        return super().read(file)._replace(entities=entities, predicates=predicates)


@FORMATS.register("open-images")
class OpenImages(GraphFormat):
    """Open Images' visual relationships."""

    is_public = True

    def recognises(self, file: AnnotationFile) -> bool:
        """Whether its header names two labels and two boxes."""
        return all(name in file.start.lower() for name in (b"labelname1", b"labelname2", b"xmin1"))

    def graphs(self, file: AnnotationFile) -> Lines:
        """Each image's rows, as one graph."""
        return open_images.graphs(file.path, file.named_split)
