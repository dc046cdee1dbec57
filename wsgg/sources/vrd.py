"""Visual Relationship Detection (Lu et al., ECCV 2016), in its JSON form."""

import pathlib
import re
from collections.abc import Iterator, Mapping

import numpy as np

from wsgg.data import photo_files
from wsgg.data.names import PHOTO_SUFFIX
from wsgg.sources import json_files
from wsgg.sources.image import AnnotatedImages, Dropped, Image, annotated
from wsgg.utils import files
from wsgg.utils.errors import UserError


def source(path: pathlib.Path, photos: Mapping[str, pathlib.Path]) -> AnnotatedImages:
    """Reads an annotation file. Its boxes are in pixels, so it needs the photos' sizes.

    Without `photos`, it looks for them under the file's folder.
    """
    entities, predicates = (
        list(json_files.items(path.with_name(name))) for name in ("objects.json", "predicates.json")
    )
    folder = path.parent
    photos = photos or {n: folder / n for n in files.walk(folder) if photo_files.is_photo(n)}
    if not photos:
        raise UserError(f"{path}: needs its photos under the same folder, for their sizes")
    names, split = photo_files.names_of(photos), "".join(re.findall("_(train|test)$", path.stem))

    def images() -> Iterator[Image | Dropped]:
        for name, relations in json_files.pairs(path):
            where, file = f"{path}: {name}", name
            if not names.closest(name):  # The annotations give a few photos another suffix.
                file = PHOTO_SUFFIX.sub("", name)
            photo = names.find(file, where)
            if not (photo and relations):
                yield Dropped(where, "no relations" if photo else "no photo")
                continue
            try:
                frame = photo_files.frame(photos[photo])
            except photo_files.UnreadableError:
                yield Dropped(where, "its photo can't be read")
                continue
            with json_files.layout(where):
                triples = [(r["subject"], r["predicate"], r["object"]) for r in relations]
                words = [
                    (entities[s["category"]], predicates[p], entities[o["category"]])
                    for s, p, o in triples
                ]
                pixels = np.reshape([[s["bbox"], o["bbox"]] for s, _, o in triples], (-1, 2, 4))
                boxes = frame.upright(pixels[..., [0, 2, 1, 3]])  # from ymin, ymax, xmin, xmax
            parts = annotated(words, boxes[:, 0], boxes[:, 1])
            yield Image(name, where, split, file, size=frame.upright_size, **parts)

    return AnnotatedImages(images(), entities, predicates, is_public=True)
