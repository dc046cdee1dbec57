"""Visual Relationship Detection (Lu et al., ECCV 2016), in its JSON form."""

import pathlib
import re
from collections.abc import Iterator

import numpy as np
import PIL.Image

from wsgg import files
from wsgg.errors import UserError
from wsgg.names import PHOTO_SUFFIX
from wsgg.sources import json_files
from wsgg.sources.image import Dropped, Image, Source, annotated


def source(path: pathlib.Path) -> Source:
    """Its boxes are in pixels, so the photos must be under its folder, for their sizes."""
    entities, predicates = (
        list(json_files.items(path.with_name(name))) for name in ("objects.json", "predicates.json")
    )
    # By stem, as the annotations give a few photos another suffix than they have.
    photos = {p.stem: p for p in path.parent.rglob("*") if PHOTO_SUFFIX.search(p.name)}
    if not photos:
        raise UserError(f"{path}: needs its photos under the same folder, for their sizes")
    split = "".join(re.findall("_(train|test)$", path.stem))

    def images() -> Iterator[Image | Dropped]:
        for name, relations in json_files.pairs(path):
            where, photo = f"{path}: {name}", photos.get(PHOTO_SUFFIX.sub("", name))
            if not (photo and relations):
                yield Dropped(where, "no relations" if photo else "no photo")
                continue
            with files.reading(photo, "photo"), PIL.Image.open(photo) as opened:
                scale = [opened.height, opened.width] * 2
            with json_files.layout(where):
                triples = [(r["subject"], r["predicate"], r["object"]) for r in relations]
                words = [
                    (entities[s["category"]], predicates[p], entities[o["category"]])
                    for s, p, o in triples
                ]
                pixels = np.reshape([[s["bbox"], o["bbox"]] for s, _, o in triples], (-1, 2, 4))
                boxes = pixels[..., [0, 2, 1, 3]] / scale  # from ymin, ymax, xmin, xmax
            yield Image(name, where, split, name, **annotated(words, boxes[:, 0], boxes[:, 1]))

    return Source(images(), [*entities, *predicates], is_public=True)
