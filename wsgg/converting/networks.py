"""GraphML and DOT. All images share one graph, in which each is a part of its own."""

import contextlib
import itertools
import pathlib
from collections.abc import Callable, Iterator
from typing import Any
from xml.sax import saxutils

from wsgg.utils import files
from wsgg.utils.boxes import SIDES
from wsgg.utils.text import as_printable

_GRAPHML_KEYS = {
    "node": {"image": "string", "label": "string", "attributes": "string", "score": "double"}
    | dict.fromkeys(SIDES, "double"),
    "edge": {"label": "string", "score": "double"},
}


@contextlib.contextmanager
def as_graphml(path: pathlib.Path) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields the function that adds a graph. NetworkX's own writer would hold them all."""
    numbers = itertools.count()

    def element(kind: str, ends: str, **values: object) -> None:
        given = {
            key: saxutils.escape(as_printable(v)) for key, v in values.items() if v is not None
        }
        data = "".join(f'<data key="{kind}_{key}">{value}</data>' for key, value in given.items())
        file.write(f"<{kind} {ends}>{data}</{kind}>\n")

    def add(graph: dict[str, Any]) -> None:
        image = next(numbers)
        for place, each in enumerate(graph["objects"]):
            own = dict(zip(SIDES, each.get("box") or (), strict=False), label=each["name"])
            own["attributes"] = ", ".join(each.get("attributes") or ()) or None
            element(
                "node", f'id="{image}.{place}"', image=graph["id"], score=each.get("score"), **own
            )
        for each in graph["relations"]:
            ends = f'source="{image}.{each["subject"]}" target="{image}.{each["object"]}"'
            element("edge", ends, label=each["predicate"], score=each.get("score"))

    with files.writing(path) as file:
        file.write('<?xml version="1.0" encoding="UTF-8"?>\n')
        file.write('<graphml xmlns="http://graphml.graphdrawing.org/xmlns">\n')
        for kind, keys in _GRAPHML_KEYS.items():
            for key, of in keys.items():
                names = f'id="{kind}_{key}" for="{kind}" attr.name="{key}" attr.type="{of}"'
                file.write(f"<key {names}/>\n")
        file.write('<graph edgedefault="directed">\n')
        yield add
        file.write("</graph>\n</graphml>\n")


@contextlib.contextmanager
def as_dot(path: pathlib.Path) -> Iterator[Callable[[dict[str, Any]], None]]:
    """Yields the function that adds a graph, as a cluster."""
    numbers = itertools.count()

    def add(graph: dict[str, Any]) -> None:
        image = next(numbers)
        file.write(f"subgraph cluster_{image} {{\n  label={_quoted(graph['id'])};\n")
        for place, each in enumerate(graph["objects"]):
            label = " ".join([*(each.get("attributes") or ()), each["name"]])
            file.write(f"  n{image}_{place} [label={_quoted(label)}];\n")
        for each in graph["relations"]:
            ends = f"n{image}_{each['subject']} -> n{image}_{each['object']}"
            score = "" if each.get("score") is None else f" {each['score']:.2f}"
            file.write(f"  {ends} [label={_quoted(each['predicate'] + score)}];\n")
        file.write("}\n")

    with files.writing(path) as file:
        file.write("digraph scene_graphs {\nnode [shape=box, style=rounded];\n")
        yield add
        file.write("}\n")


def _quoted(text: object) -> str:
    """Graphviz also reads "&amp;" and the like in a label."""
    escaped = as_printable(text).replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;")
    return f'"{escaped}"'
