"""Visual Genome's own files, and VG-SGG.h5: Xu's split as most of the field has it."""

import logging
import pathlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from wsgg.data import photo_files
from wsgg.data.photo_files import Frame
from wsgg.data.scene_graphs import BoxedObjects, plain
from wsgg.sources import json_files, pixel_graphs
from wsgg.sources.image import AnnotatedImages, Dropped, Image, annotated
from wsgg.sources.pixel_graphs import PixelObject, corners
from wsgg.utils import files
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)
_CORRUPT = (1592, 1722, 4616, 4617)  # photos that Xu's VG-SGG.h5 has no rows for
_XU_IMAGES, _XU_VALIDATION = 108_073, 5000
_SCALE = 1024  # of the longer side, in VG-SGG.h5
_SLACK = 1.25  # Annotators' boxes can reach past the photo's edge, but not by more.
PhotoPaths = Mapping[str, pathlib.Path]


def regions(path: pathlib.Path) -> Iterator[Image]:
    """The images of region_descriptions.json, with the regions' phrases as captions."""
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


def relationships(path: pathlib.Path, photos: PhotoPaths) -> Iterator[Image | Dropped]:
    """The images of relationships.json with their boxed triples. `photos` give true sizes."""
    frames = _Frames(path, photos)
    for number, entry in enumerate(json_files.items(path), 1):
        with json_files.layout(where := f"{path}: image {number}"):
            if entry.get("image_id") not in frames.stated:
                known = "image_id" in entry
                yield Dropped(where, "not in image_data.json" if known else "no image_id")
                continue
            triples = [(r["subject"], r["predicate"], r["object"]) for r in entry["relationships"]]
            triples = [(s, p, o) for s, p, o in triples if p.strip() and _name(s) and _name(o)]
            if not triples:
                yield Dropped(where, "no relations")
                continue
            words = [(_name(s), predicate, _name(o)) for s, predicate, o in triples]
            pixels = np.reshape([[corners(s), corners(o)] for s, _, o in triples], (-1, 2, 4))
            key = entry["image_id"]
            if not (frame := frames.of_photo(key, where) or frames.fitting(key, pixels)):
                yield Dropped(where, "its size in image_data.json is wrong; give its photo")
                continue
            boxes = frame.upright(pixels)
            parts = annotated(words, boxes[:, 0], boxes[:, 1])
            yield Image(entry["image_id"], where, size=frame.upright_size, **parts)


def scene_graphs(path: pathlib.Path, photos: PhotoPaths) -> Iterator[tuple[dict[str, Any], str]]:
    """The lines of scene_graphs.json's images, and their places."""
    frames = _Frames(path, photos)
    for number, entry in enumerate(json_files.items(path), 1):
        with json_files.layout(where := f"{path}: image {number}"):
            key, objects = entry["image_id"], {}
            for each in entry["objects"]:
                name = each["name"] if "name" in each else next(iter(each["names"]), "")
                own = each.get("attributes") or []
                objects[each["object_id"]] = PixelObject(name, corners(each), own)
            related = entry["relationships"]
            relations = [(r["subject_id"], r["predicate"], r["object_id"]) for r in related]
            pixels = np.array([[0] * 4, *(each.corners for each in objects.values())])
            frame = frames.of_photo(key, where) or frames.fitting(key, pixels)
            if not frame:
                _log.warning("%s: left out, as image_data.json lacks its true size", where)
                continue
            line = pixel_graphs.line(frame, objects, relations)
        yield {"id": key} | line, where


def sgg(path: pathlib.Path, photos: PhotoPaths) -> AnnotatedImages:
    """VG-SGG.h5, as Scene-Graph-Benchmark reads it for evaluation: repeated triples are kept."""
    import h5py

    names_path = _beside(path, "VG-SGG-dicts*.json", "the classes' names")
    frames = _Frames(path, photos)
    with json_files.layout(str(names_path)):
        dictionaries = dict(json_files.pairs(names_path))
        entities, predicates = (
            {int(number): name for number, name in dictionaries[key].items() if int(number)}
            for key in ("idx_to_label", "idx_to_predicate")
        )
    keys = [f"img_to_{end}_{kind}" for kind in ("box", "rel") for end in ("first", "last")]
    with files.reading(path, "file"), h5py.File(path) as file, json_files.layout(str(path)):
        spans = np.stack([file[key][:].ravel() for key in keys], 1)
        codes, labels, kinds = (file[key][:].ravel() for key in ("split", "labels", "predicates"))
        ends, rectangles = file["relationships"][:], file[f"boxes_{_SCALE}"][:]
        # From centre x, centre y, width and height. Integers stay integers, as the field has them.
        starts = (rectangles[:, :2] - rectangles[:, 2:] / 2).astype(rectangles.dtype)
        sides = np.hstack([starts, starts + rectangles[:, 2:]])[:, [1, 0, 3, 2]]
        splits = np.array([{0: "train", 1: "val", 2: "test"}[code] for code in codes.tolist()])
    ids = list(frames.stated)
    if len(ids) != len(splits):
        ids = [image_id for image_id in ids if image_id not in _CORRUPT]
    if len(ids) != len(splits):
        counts = f"{len(splits)} images, but image_data.json has {len(frames.stated)}"
        raise UserError(f"{path}: has {counts}")
    is_used = (spans[:, 0] >= 0) & (spans[:, 2] >= 0)
    if len(ids) == _XU_IMAGES and "val" not in splits:
        splits[np.flatnonzero(is_used & (splits == "train"))[:_XU_VALIDATION]] = "val"

    def image(row: int, where: str) -> Image:
        first_box, last_box, first, last = spans[row]
        own, pairs = slice(first_box, last_box + 1), ends[first : last + 1] - first_box
        if pairs.min() < 0:
            raise ValueError("a relation has a box of another image")
        frame = frames.of_photo(ids[row], where)
        stated = frame or frames.stated[ids[row]]
        pixels = sides[own] * (max(stated.width, stated.height) / _SCALE)
        frame = frame or _turned_to_fit(stated, pixels)
        boxes, names = frame.upright(pixels), [entities[label] for label in labels[own].tolist()]
        related = zip(pairs.tolist(), kinds[first : last + 1].tolist(), strict=True)
        words = [(names[s], predicates[kind], names[o]) for (s, o), kind in related]
        return Image(
            ids[row],
            where,
            str(splits[row]),
            objects=BoxedObjects([plain(name.lower()) for name in names], boxes.astype(np.float32)),
            size=frame.upright_size,
            **annotated(words, boxes[pairs[:, 0]], boxes[pairs[:, 1]]),
        )

    def images() -> Iterator[Image | Dropped]:
        for row, image_id in enumerate(ids):
            with json_files.layout(where := f"{path}: id {image_id}"):
                yield image(row, where) if is_used[row] else Dropped(where, "no relations")

    classes = list(entities.values()), list(predicates.values())
    return AnnotatedImages(images(), *classes, is_public=True, is_benchmark=True)


class _Frames:
    """The images' sizes. image_data.json has some wrong, so a photo's own comes first."""

    def __init__(self, path: pathlib.Path, photos: PhotoPaths) -> None:
        entries = image_data(_beside(path, "image_data.json", "the images' ids and sizes"))
        self.stated = {key: Frame(width, height) for key, (height, width, _) in entries.items()}
        self._photos = photos or {
            f"{folder.name}/{name}": folder / name
            for folder in sorted(path.parent.glob("VG_100K*"))
            for name in filter(photo_files.is_photo, files.walk(folder))
        }
        self._names = photo_files.names_of(self._photos)

    def of_photo(self, image_id: int, where: str) -> Frame | None:
        name = self._names.find(str(image_id), where)
        try:
            return photo_files.frame(self._photos[name]) if name else None
        except photo_files.UnreadableError:
            return None

    def fitting(self, image_id: int, pixels: np.ndarray) -> Frame | None:
        """Its stated size, unless its boxes show that to be wrong."""
        if image_id not in self.stated:
            return None
        frame = _turned_to_fit(self.stated[image_id], pixels)
        return frame if _overhang(frame, pixels) <= _SLACK else None


def _turned_to_fit(stated: Frame, pixels: np.ndarray) -> Frame:
    """With width and height exchanged, if only then the boxes lie inside."""
    turned = Frame(stated.height, stated.width)
    is_turned = _overhang(stated, pixels) > 1.1 and _overhang(turned, pixels) < 1.02
    return turned if is_turned else stated


def _overhang(frame: Frame, pixels: np.ndarray) -> float:
    """How far the boxes reach, where 1 is the frame's edge."""
    return float((pixels[..., 2:] / [frame.height, frame.width]).max())


def _name(thing: dict[str, Any]) -> str:
    return (thing["name"] if "name" in thing else thing["names"][0]).strip()


def _beside(path: pathlib.Path, pattern: str, what: str) -> pathlib.Path:
    if found := sorted(path.parent.glob(pattern), key=lambda each: len(each.name)):
        return found[0]
    raise UserError(f"{path}: needs {pattern.replace('*', '')} in the same folder, for {what}")
