"""Finds the things that a sentence names, in one photo or in many.

python -m wsgg.ground --images=PHOTOS --query="a dog on a sofa" [--draw=PICTURES] [--output=FILE]
python -m wsgg.ground --images=PHOTOS --captions=FILE --draw=PICTURES
"""

import contextlib
import logging
import pathlib
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from wsgg.converting import writers
from wsgg.data import photo_files
from wsgg.data.predicted import Result
from wsgg.data.scene_graphs import NO_TRIPLES, TextGraph, text_to_json
from wsgg.sources import annotated_photos
from wsgg.sources.columns import Named
from wsgg.storage import starter
from wsgg.utils import cli, files, remote
from wsgg.utils.boxes import to_text
from wsgg.utils.errors import UserError
from wsgg.utils.text import as_printable
from wsgg.visualize.picture_folder import PictureFolder
from wsgg.visualize.selection import Shown

if TYPE_CHECKING:
    from wsgg.api import Entity

cli.uses(__name__, cli.IMAGES, cli.QUERY, cli.CAPTIONS, *cli.COLUMNS, cli.SPACY_MODEL)
cli.uses(__name__, cli.MODEL_DIR, cli.EXPORT_DIR, cli.DETECTOR, *cli.SPEED)
cli.uses(__name__, cli.OUTPUT, cli.DRAW, cli.DRAW_FORMAT)


def _sentences(photos: Mapping[str, pathlib.Path]) -> dict[str, Sequence[str]]:
    if bool(cli.QUERY.value) == bool(cli.CAPTIONS.value):
        raise UserError("give either --query, for every photo, or --captions, for each its own")
    if cli.QUERY.value:
        return dict.fromkeys(photos, (cli.QUERY.value,))
    images = annotated_photos.by_photo([cli.CAPTIONS.value], photos, Named(*cli.columns()))
    return {name: image.captions for name, image in images.items()}


def _line(graph: TextGraph, entities: Sequence[Entity]) -> dict[str, Any]:
    """An entity that isn't there has no box."""
    line = text_to_json(graph)
    for thing, entity in zip(line["objects"], entities, strict=True):
        thing |= {"box": entity.box, "score": entity.score}
    return line


def _shown(graph: TextGraph, entities: Sequence[Entity]) -> Shown:
    found = [number for number, entity in enumerate(entities) if entity.box]
    things = [(_said(entities[number]), np.array(entities[number].box)) for number in found]
    edges = [(found.index(s), p, found.index(o)) for s, p, o in graph.edges if {s, o} <= {*found}]
    return Shown(things, edges)


def _said(entity: Entity) -> str:
    score = "" if entity.score is None else f" {entity.score:.2f}"
    return " ".join([*entity.attributes, entity.name]) + score


def main() -> None:
    """Prints each entity with its box in pixels, and writes what the flags ask for."""
    cli.begin(f"Grounding in {cli.required(cli.IMAGES)}")
    photos = photo_files.find(pathlib.Path(cli.IMAGES.value))
    sentences = _sentences(photos)
    output, folder = (remote.as_path(f.value) if f.value else None for f in (cli.OUTPUT, cli.DRAW))
    files.check_outputs([output], [*photos.values(), *filter(None, [cli.CAPTIONS.value])], folder)
    path = cli.EXPORT_DIR.value or cli.model_dir(starter.PATH)
    from wsgg import api

    (fast, precision), skipped = cli.speed(), list[str]()
    options = {"detector": cli.DETECTOR.value, "spacy_model": cli.SPACY_MODEL.value}
    model = api.load(path, fast=fast, precision=precision, **options)
    pictures = PictureFolder(folder, cli.DRAW_FORMAT.value) if folder else None
    with writers.writing(output) if output else contextlib.nullcontext() as add:
        for name, sentence in ((name, each) for name, own in sentences.items() for each in own):
            try:
                graph, entities = model._grounded(photos[name], sentence)
            except photo_files.UnreadableError as error:
                logging.getLogger("wsgg").warning("Skipped %s", error)
                skipped.append(name)
                continue
            width, height = photo_files.frame(photos[name]).upright_size
            fields = {"id": name, "file": name, "width": width, "height": height}
            print(as_printable(f"{name}: {sentence}"))
            for entity in entities:
                place = to_text(entity.box, width, height) if entity.box else "isn't there"
                print(as_printable(f"  {_said(entity)} {place}"))
            if add:
                add(fields | {"captions": [sentence]} | _line(graph, entities))
            if pictures:
                result = Result(fields, NO_TRIPLES, photo=photos[name])
                pictures.add(result, _shown(graph, entities), sentence)
    cli.report_skipped(list(dict.fromkeys(skipped)))


if __name__ == "__main__":
    cli.run(main)
