"""Visual Genome's own files, and VG-SGG.h5: Xu's split as most of the field has it."""

import pathlib
from collections.abc import Iterator
from typing import Any

import numpy as np

from wsgg import files
from wsgg.errors import UserError
from wsgg.sources import json_files
from wsgg.sources.image import Dropped, Image, Source, annotated

_CORRUPT = (1592, 1722, 4616, 4617)  # photos that VG-SGG.h5 has no rows for


def regions(path: pathlib.Path) -> Iterator[Image]:
    """region_descriptions.json, without the regions' boxes."""
    for number, entry in enumerate(json_files.items(path), 1):
        with json_files.layout(where := f"{path}: image {number}"):
            captions = [(region["phrase"] or "").strip() for region in entry["regions"]]
            yield Image(entry["id" if "id" in entry else "image_id"], where, captions=captions)


def image_data(path: pathlib.Path) -> dict[int, tuple[int, int, int | None]]:
    """Each image's height, width and COCO id, in the file's order."""
    with json_files.layout(str(path)):
        return {
            entry.get("image_id") or entry["id"]: (
                entry["height"],
                entry["width"],
                entry.get("coco_id"),
            )
            for entry in json_files.items(path)
        }


def relationships(path: pathlib.Path) -> Iterator[Image | Dropped]:
    sizes = image_data(_beside(path, "image_data.json", "the images' sizes"))
    for number, entry in enumerate(json_files.items(path), 1):
        with json_files.layout(where := f"{path}: image {number}"):
            if entry.get("image_id") not in sizes:
                known = "image_id" in entry
                yield Dropped(where, "not in image_data.json" if known else "no image_id")
                continue
            height, width, _ = sizes[entry["image_id"]]
            triples = [(r["subject"], r["predicate"], r["object"]) for r in entry["relationships"]]
            triples = [(s, p, o) for s, p, o in triples if p.strip() and _name(s) and _name(o)]
            if not triples:
                yield Dropped(where, "no relations")
                continue
            words = [(_name(s), predicate, _name(o)) for s, predicate, o in triples]
            pixels = np.reshape([[_corners(s), _corners(o)] for s, _, o in triples], (-1, 2, 4))
            boxes = pixels / ([height, width] * 2)
            yield Image(entry["image_id"], where, **annotated(words, boxes[:, 0], boxes[:, 1]))


def sgg(path: pathlib.Path) -> Source:
    import h5py

    names_path = _beside(path, "VG-SGG-dicts*.json", "the classes' names")
    sizes = image_data(_beside(path, "image_data.json", "the images' ids and sizes"))
    ids = [image_id for image_id in sizes if image_id not in _CORRUPT]
    with json_files.layout(str(names_path)):
        dictionaries = dict(json_files.pairs(names_path))
        entities, predicates = dictionaries["idx_to_label"], dictionaries["idx_to_predicate"]
    keys = ["split", "img_to_first_rel", "img_to_last_rel", "labels", "predicates"]
    with files.reading(path, "file"), h5py.File(path) as file, json_files.layout(str(path)):
        splits, firsts, lasts, labels, kinds = (file[key][:].ravel() for key in keys)
        ends, rectangles = file["relationships"][:], file["boxes_1024"][:]
    if len(ids) != len(splits):
        raise UserError(f"{path}: has {len(splits)} images, but image_data.json has {len(ids)}")

    def images() -> Iterator[Image | Dropped]:
        for image_id, split, first, last in zip(ids, splits, firsts, lasts, strict=True):
            with json_files.layout(where := f"{path}: id {image_id}"):
                if first < 0:
                    yield Dropped(where, "no relations")
                    continue
                pairs = ends[first : last + 1]
                words = [
                    (entities[str(s)], predicates[str(kind)], entities[str(o)])
                    for (s, o), kind in zip(labels[pairs], kinds[first : last + 1], strict=True)
                ]
                # Centre x, centre y, width and height, with the longer side scaled to 1024.
                size = np.array(sizes[image_id][:2])
                scaled = rectangles[pairs] * size.max() / 1024
                centre, half = scaled[..., [1, 0]] / size, scaled[..., [3, 2]] / size / 2
                boxes = np.concatenate([centre - half, centre + half], axis=-1)
                name = {0: "train", 1: "val", 2: "test"}[int(split)]
                yield Image(image_id, where, name, **annotated(words, boxes[:, 0], boxes[:, 1]))

    return Source(images(), [*entities.values(), *predicates.values()], is_public=True)


def _name(thing: dict[str, Any]) -> str:
    return (thing["name"] if "name" in thing else thing["names"][0]).strip()


def _corners(thing: dict[str, Any]) -> list[float]:
    return [thing["y"], thing["x"], thing["y"] + thing["h"], thing["x"] + thing["w"]]


def _beside(path: pathlib.Path, pattern: str, what: str) -> pathlib.Path:
    if found := sorted(path.parent.glob(pattern), key=lambda each: len(each.name)):
        return found[0]
    raise UserError(f"{path}: needs {pattern.replace('*', '')} in the same folder, for {what}")
