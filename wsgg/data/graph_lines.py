"""Reads and checks scene graph JSON Lines: docs/formats.md."""

import json
import math
import pathlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from wsgg.data.names import Key
from wsgg.data.scene_graphs import BoxedObjects, BoxedTriples, TextGraph, join_node, plain
from wsgg.utils import boxes, files, limits
from wsgg.utils.errors import UserError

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
        """The image's id."""
        return self.fields["id"]

    @property
    def key(self) -> Key:
        """Its id and its file, for finding its photo."""
        return Key(str(self.id), str(self.fields.get("file") or ""))

    @property
    def objects(self) -> list[dict[str, Any]]:
        """Each has a name, and perhaps a box, attributes and scores."""
        return self.fields["objects"]

    @property
    def relations(self) -> list[dict[str, Any]]:
        """Each has a predicate, and a subject and an object that are positions in `objects`."""
        return self.fields["relations"]

    @property
    def split(self) -> str:
        """One of SPLITS, or "" if the line names none."""
        return split_name(self.fields.get("split"), self.where)

    def text_graph(self) -> TextGraph:
        """Its words without their boxes, which is what a model trains on."""
        return TextGraph(
            [join_node(each["name"], each.get("attributes") or ()) for each in self.objects],
            [
                (each["subject"], plain(each["predicate"]), each["object"])
                for each in self.relations
            ],
        )

    def boxed_triples(self) -> BoxedTriples:
        """The relations whose two objects have boxes."""
        names = [plain(each["name"]) for each in self.objects]
        corners = [each.get("box") for each in self.objects]
        ends = ((each["subject"], each["predicate"], each["object"]) for each in self.relations)
        boxed = [(s, predicate, o) for s, predicate, o in ends if corners[s] and corners[o]]
        return BoxedTriples(
            [(names[s], plain(predicate), names[o]) for s, predicate, o in boxed],
            np.array([corners[s] for s, _, _ in boxed], np.float32).reshape(-1, 4),
            np.array([corners[o] for _, _, o in boxed], np.float32).reshape(-1, 4),
            pairs=np.array([(s, o) for s, _, o in boxed], int).reshape(-1, 2),
        )

    def boxed_objects(self) -> BoxedObjects:
        """The objects that have boxes."""
        boxed = [each for each in self.objects if each.get("box")]
        return BoxedObjects(
            [plain(each["name"]) for each in boxed],
            np.array([each["box"] for each in boxed], np.float32).reshape(-1, 4),
        )


def read(path: str | pathlib.Path) -> Iterator[Graph]:
    """Each line of a file, checked."""
    return (check(fields, where) for fields, where in unchecked(path))


def unchecked(path: str | pathlib.Path) -> Iterator[tuple[Any, str]]:
    """Each line's JSON, and its place for messages."""
    for number, line in enumerate(files.read_lines(path, "scene graph file"), 1):
        if line.strip():
            where = f"{path}: line {number}"
            try:
                fields = json.loads(line)
            except (ValueError, RecursionError) as error:
                problem = getattr(error, "msg", error)
                raise UserError(f"{where}: isn't one whole JSON object ({problem})") from error
            yield fields, where


def check(fields: Any, where: str) -> Graph:
    """A line's JSON as a graph. If it breaks the format, the message starts with `where`."""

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
            score, own = each.get("score"), each.get("predicate_score")
            need(score is None or _is_number(score), f"{key}[{number}].score must be a number")
            if own is not None:
                need(_is_probability(own), f"{key}[{number}].predicate_score must be a probability")
    return Graph(where, fields)


def split_name(text: object, where: str) -> str:
    """One of SPLITS for any usual spelling, such as "Validation". "" if there is no text."""
    name = "" if text is None else str(text).strip().lower()
    if name and name not in _SPLIT_NAMES:
        raise UserError(f"{where}: the split is {text!r}; it must be train, val or test")
    return _SPLIT_NAMES.get(name, "")


def is_split(text: str) -> bool:
    """Whether the text is a usual name of a split."""
    return text.strip().lower() in _SPLIT_NAMES


def is_texts(value: Any) -> bool:
    """Whether a JSON value is a list of strings."""
    return isinstance(value, list) and all(isinstance(each, str) for each in value)


def _is_text(value: Any) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_number(value: Any) -> bool:
    return type(value) in (int, float) and abs(value) < math.inf


def _is_probability(value: Any) -> bool:
    return _is_number(value) and 0 <= value <= 1


def whole(value: Any) -> Any:
    """Turns 7.0, as data frames write it, into 7. Any other value stays as it is."""
    return int(value) if isinstance(value, float) and value.is_integer() else value
