"""Reads and checks scene graph JSON Lines: docs/formats.md."""

import json
import math
import pathlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from wsgg import boxes, files, limits
from wsgg.data.scene_graphs import BoxedTriples, TextGraph, join_node, plain
from wsgg.errors import UserError

SPLITS = ("train", "val", "test")
_SPLIT_NAMES = {name: name for name in SPLITS} | {
    **dict.fromkeys(["training", "restval"], "train"),
    **dict.fromkeys(["valid", "validation", "dev", "eval"], "val"),
    "testing": "test",
}


class Graph(NamedTuple):
    """A checked line. `objects` and `relations` are lists, even if the line has none."""

    where: str  # for messages
    fields: dict[str, Any]

    @property
    def id(self) -> int | str:
        return self.fields["id"]

    @property
    def objects(self) -> list[dict[str, Any]]:
        return self.fields["objects"]

    @property
    def relations(self) -> list[dict[str, Any]]:
        return self.fields["relations"]

    @property
    def split(self) -> str:
        return split_name(self.fields.get("split"), self.where)

    def text_graph(self) -> TextGraph:
        return TextGraph(
            [join_node(each["name"], each.get("attributes") or ()) for each in self.objects],
            [
                (each["subject"], plain(each["predicate"]), each["object"])
                for each in self.relations
            ],
        )

    def boxed_triples(self) -> BoxedTriples:
        """The relations whose two objects have boxes."""
        ends = [
            (self.objects[each["subject"]], each["predicate"], self.objects[each["object"]])
            for each in self.relations
        ]
        ends = [(s, predicate, o) for s, predicate, o in ends if s.get("box") and o.get("box")]
        return BoxedTriples(
            [(plain(s["name"]), plain(predicate), plain(o["name"])) for s, predicate, o in ends],
            np.array([s["box"] for s, _, _ in ends], np.float32).reshape(-1, 4),
            np.array([o["box"] for _, _, o in ends], np.float32).reshape(-1, 4),
        )


def read(path: str | pathlib.Path) -> Iterator[Graph]:
    for number, line in enumerate(files.read_lines(path, "scene graph file"), 1):
        if line.strip():
            where = f"{path}: line {number}"
            try:
                fields = json.loads(line)
            except (ValueError, RecursionError) as error:
                problem = getattr(error, "msg", error)
                raise UserError(f"{where}: isn't one whole JSON object ({problem})") from error
            yield check(fields, where)


def check(fields: Any, where: str) -> Graph:
    def need(holds: object, problem: str) -> None:
        if not holds:
            raise UserError(f"{where}: {problem}")

    need(isinstance(fields, dict), "isn't a JSON object")
    fields["id"] = whole(fields.get("id"))
    need(type(fields["id"]) is int or _is_text(fields["id"]), "needs an id: an integer or a string")
    where = f"{where} (id {fields['id']!r})"
    for key, limit in ("objects", limits.NODES), ("relations", limits.EDGES):
        items = fields[key] = [] if fields.get(key) is None else fields[key]
        is_list = isinstance(items, list) and all(isinstance(each, dict) for each in items)
        need(is_list, f"{key} must be a list of JSON objects")
        need(len(items) <= limit, f"has {len(items)} {key}; the limit is {limit}")

    for number, each in enumerate(fields["objects"]):
        need(_is_text(each.get("name")), f"objects[{number}] needs a name")
        need(is_texts(each.get("attributes") or []), f"objects[{number}].attributes must be words")
        if (box := each.get("box")) is not None:
            is_box = isinstance(box, list) and len(box) == 4 and all(map(_is_number, box))
            need(is_box, f"objects[{number}].box must be four numbers")
    if given := [each["box"] for each in fields["objects"] if each.get("box")]:
        boxes.check(np.array(given, float), where)

    count = len(fields["objects"])
    for number, each in enumerate(fields["relations"]):
        need(_is_text(each.get("predicate")), f"relations[{number}] needs a predicate")
        for end in "subject", "object":
            place = each[end] = whole(each.get(end))
            if not (type(place) is int and 0 <= place < count):
                problem = f"it must be the position, from 0, of one of the {count} objects"
                need(False, f"relations[{number}].{end} is {place!r}; {problem}")
    for key in "objects", "relations":
        for number, each in enumerate(fields[key]):
            scores = each.get("scores") or {}
            is_map = isinstance(scores, dict) and all(map(_is_probability, scores.values()))
            need(is_map, f"{key}[{number}].scores must map words to probabilities")
            need(sum(scores.values()) < 1.02, f"{key}[{number}].scores add up to more than 1")
            score = each.get("score")
            need(score is None or _is_number(score), f"{key}[{number}].score must be a number")
    return Graph(where, fields)


def split_name(text: object, where: str) -> str:
    name = str(text or "").strip().lower()
    if name and name not in _SPLIT_NAMES:
        raise UserError(f"{where}: the split is {text!r}; it must be train, val or test")
    return _SPLIT_NAMES.get(name, "")


def is_texts(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < math.inf


def _is_probability(value: Any) -> bool:
    return _is_number(value) and 0 <= value <= 1


def whole(value: Any) -> Any:
    """Data frames write 7 as 7.0."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
