"""COCO's detection JSON, with two more lists: "relations" and "predicates"."""

import contextlib
import json
import pathlib
import shutil
import tempfile
from collections.abc import Callable, Iterator
from typing import IO, Any

from wsgg.utils import files
from wsgg.utils.errors import UserError


class _List:
    """A JSON list that grows on disk. Its entries are numbered from 1."""

    def __init__(self, file: IO[str]) -> None:
        self.file, self._count = file, 0

    def add(self, **fields: object) -> int:
        self._count += 1
        entry = {"id": self._count} | {k: value for k, value in fields.items() if value is not None}
        self.file.write(",\n" * (self._count > 1) + json.dumps(entry))
        return self._count


@contextlib.contextmanager
def as_coco(path: pathlib.Path) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields the function that adds a graph, which needs its photo's size and its boxes."""
    with contextlib.ExitStack() as stack:
        keys = "images", "annotations", "categories", "relations", "predicates"
        lists = {key: _List(stack.enter_context(tempfile.TemporaryFile("w+"))) for key in keys}
        numbers: dict[tuple[str, str], int] = {}

        def number(key: str, word: str) -> int:
            if (key, word) not in numbers:
                numbers[key, word] = lists[key].add(name=word)
            return numbers[key, word]

        def add(graph: dict[str, Any]) -> None:
            name = graph.get("file") or graph["id"]
            width, height = graph.get("width"), graph.get("height")
            if not (width and height):
                raise UserError(f"{name}: COCO's boxes need its width and height; give --images")
            image = lists["images"].add(
                file_name=str(name), width=width, height=height, source_id=graph["id"]
            )
            ids = [
                lists["annotations"].add(
                    image_id=image,
                    category_id=number("categories", each["name"]),
                    **_place(each, width, height, name),
                    score=each.get("score"),
                    # FiftyOne takes a map only, and makes each key a field of the box.
                    attributes={"words": each["attributes"]} if each.get("attributes") else None,
                )
                for each in graph["objects"]
            ]
            for each in graph["relations"]:
                lists["relations"].add(
                    image_id=image,
                    subject_id=ids[each["subject"]],
                    predicate_id=number("predicates", each["predicate"]),
                    object_id=ids[each["object"]],
                    score=each.get("score"),
                )

        yield add
        with files.writing(path) as file:
            file.write('{"info": {"description": "Scene graphs"}, "licenses": []')
            for key, own in lists.items():
                file.write(f',\n"{key}": [\n')
                own.file.seek(0)
                shutil.copyfileobj(own.file, file)
                file.write("]")
            file.write("}\n")


def _place(thing: dict[str, Any], width: float, height: float, image: object) -> dict[str, Any]:
    if not thing.get("box"):
        raise UserError(
            f"{image}: COCO needs a box for each object, and {thing['name']!r} has none"
        )
    top, left, bottom, right = thing["box"]
    box = [left * width, top * height, (right - left) * width, (bottom - top) * height]
    return {
        "bbox": [round(side, 2) for side in box],
        "area": round(box[2] * box[3], 2),
        "iscrowd": 0,
    }
