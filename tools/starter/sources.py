"""The starter's three public data sets, in one vocabulary."""

import csv
import json
import pathlib
import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from wsgg.data import graph_lines
from wsgg.data.scene_graphs import split_node
from wsgg.parsing import inflection, lexicon
from wsgg.parsing.parser import Parser
from wsgg.utils.boxes import pairwise_iou

Words = tuple[str, str, str]  # subject, predicate, object
# The graphs' words may have been stemmed.
_UNSTEMMED = {"pant": "pants", "jean": "jeans", "short": "shorts", "rid": "riding"}
_SAME_OBJECT = 0.6  # IoU
_TIDY = inflection.Inflections(tidy=True)


class BoxedGraph(NamedTuple):
    """An image's distinct objects, and the relations between their positions."""

    names: list[str]
    boxes: np.ndarray
    edges: list[tuple[int, str, int]]


def visual_genome(path: pathlib.Path) -> Iterator[BoxedGraph]:
    """From JSON Lines with boxes. Annotators often drew one object twice, and those are joined."""
    for graph in graph_lines.read(path):
        given = (each["name"] for each in graph.objects)
        names = np.array([inflection.singular(_UNSTEMMED.get(name, name)) for name in given])
        boxes = np.array([each["box"] for each in graph.objects], np.float32)
        same = (pairwise_iou(boxes, boxes) > _SAME_OBJECT) & (names[:, None] == names)
        firsts, places = np.unique((same | np.eye(len(same), dtype=bool)).argmax(1), False, True)
        own, edges = names[firsts].tolist(), set()
        for relation in graph.relations:
            s, o = (int(places[relation[end]]) for end in ("subject", "object"))
            word = inflection.natural(_UNSTEMMED.get(relation["predicate"], relation["predicate"]))
            if word in ("of", "belonging to"):
                s, word, o = o, "has", s
            for thing, wearer in (s, o), (o, s):  # Its plural s was stemmed away.
                if own[thing] == "glass" and word in ("on", "wearing"):
                    own[thing] = "glasses" if own[wearer] in {*lexicon.ANIMATE, "face"} else "glass"
            is_worn = own[s] in lexicon.ANIMATE and own[o] in lexicon.GARMENTS
            if s != o and word not in lexicon.NO_RELATIONS:
                edges.add((s, "wearing" if is_worn and word in ("in", "with", "has") else word, o))
        yield BoxedGraph(own, boxes[firsts], sorted(edges))


def coco(path: pathlib.Path) -> Iterator[Words]:
    """The triples that our parser reads in COCO's captions."""
    captions = [each["caption"] for each in json.loads(path.read_bytes())["annotations"]]
    for graph in map(_TIDY.apply, Parser().parse(captions)):
        names = [split_node(node)[0] for node in graph.nodes]
        yield from ((names[s], predicate, names[o]) for s, predicate, o in graph.edges)


def factual(path: pathlib.Path) -> Iterator[Words]:
    """The annotated triples of FACTUAL's CSV, without its attributes ("is")."""
    with path.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            for s, predicate, o in re.findall(
                r"\( ([^,()]+) , ([^,()]+) , ([^,()]+) \)", row["scene_graph"]
            ):
                words = _TIDY.name(s), _TIDY.predicate(predicate), _TIDY.name(o)
                if all(words):
                    yield words
