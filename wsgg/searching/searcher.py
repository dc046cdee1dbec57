"""Ranks an index's photos by how likely each is to show what a query says."""

import itertools
import json
import threading
from collections.abc import Iterator
from typing import Any, NamedTuple

from wsgg.data.scene_graphs import TextGraph, short, split_node
from wsgg.parsing import inflection
from wsgg.searching import likeness, queries
from wsgg.searching.index import Database
from wsgg.utils.errors import UserError


class Hit(NamedTuple):
    """A photo that fits a query, with the objects and relations that fit it best."""

    id: int | str
    score: float
    objects: list[dict[str, Any]]  # as JSON Lines has them, in the order of the query's things
    relations: list[dict[str, Any]]
    image: dict[str, Any]  # its id and, if the graphs have them, its file, width and height

    def to_json(self) -> dict[str, Any]:
        """A line of scene graph JSON Lines with a score, as a dict."""
        own = {"score": self.score, "objects": self.objects, "relations": self.relations}
        return self.image | own


class _Part(NamedTuple):
    """One relation of a query, or a thing in none: the rows that fit it, as SQL."""

    nodes: tuple[int, ...]
    rows: str  # with photo, s, o, predicate, score and fit


class Searcher:
    """Answers queries on one index."""

    def __init__(self, database: Database) -> None:
        self._database, self._lock = database, threading.Lock()
        rows = database.execute("SELECT word, is_predicate FROM words ORDER BY id").fetchall()
        self._words = [json.loads(word) for word, _ in rows]
        self._kinds: dict[str, list[int]] = {}  # by a name's natural form
        self._predicates: dict[str, list[int]] = {}
        for number, (word, (_, is_predicate)) in enumerate(zip(self._words, rows, strict=True)):
            if is_predicate:
                self._predicates.setdefault(inflection.natural(word), []).append(number)
            else:
                self._kinds.setdefault(inflection.singular(split_node(word)[0]), []).append(number)

    def read(self, query: str, spacy_model: str | None = None) -> TextGraph:
        """What it takes a query to ask for."""
        return queries.read(query, self._kinds, self._predicates, spacy_model)

    def find(self, asked: TextGraph, top: int) -> list[Hit]:
        """The best photos, first the likeliest. One that lacks any part of the query is none."""
        if not (isinstance(top, int) and top > 0):
            raise UserError(f"top is {top!r}; it must be a whole number above 0")
        parts = list(self._parts(asked))
        # A photo may fit in several ways, and one of them being true is enough.
        chance = "1 - product(1 - fit::DOUBLE)"
        ranking = f"SELECT photo, {chance} AS score FROM ({_ways(parts)}) GROUP BY photo"
        with self._lock:
            ranked = self._rows(
                f"{ranking} HAVING score > 0 ORDER BY score DESC, photo LIMIT {top}"
            )
            return list(self._hits(asked, parts, dict(ranked))) if ranked else []

    def _parts(self, asked: TextGraph) -> Iterator[_Part]:
        weights = [self._of_node(node) for node in asked.nodes]
        for s, predicate, o in asked.edges:
            own = {
                number: weight
                for form, numbers in self._predicates.items()
                if (weight := likeness.of_predicates(predicate, form))
                for number in numbers
            }
            fits = {"s_kind": weights[s], "predicate": own, "o_kind": weights[o]}
            yield _Part((s, o), _fitting("triples", "s, o, predicate", fits))
        for node in set(range(len(asked.nodes))) - {end for e in asked.edges for end in e[::2]}:
            columns = "place AS s, place AS o, -1 AS predicate"
            yield _Part((node,), _fitting("objects", columns, {"kind": weights[node]}))

    def _of_node(self, node: str) -> dict[int, float] | None:
        """Each kind's weight, or None for a blank."""
        if node == likeness.BLANK:
            return None
        name, attributes = split_node(node)
        is_in_graphs = inflection.singular(name) in self._kinds
        return {
            kind: weight * likeness.of_attributes(attributes, split_node(self._words[kind])[1])
            for form, kinds in self._kinds.items()
            if (weight := likeness.of_names(name, form, is_in_graphs))
            for kind in kinds
        }

    def _hits(
        self, asked: TextGraph, parts: list[_Part], scores: dict[int, float]
    ) -> Iterator[Hit]:
        only = f"WHERE photo IN ({', '.join(map(str, scores))})"
        few = [part._replace(rows=f"FROM ({part.rows}) {only}") for part in parts]
        best = dict(self._rows(f"SELECT photo, arg_max(way, fit) FROM ({_ways(few)}) GROUP BY 1"))
        images = dict(self._rows(f"FROM photos {only}"))
        objects = {(row[0], row[1]): row[2:] for row in self._rows(f"FROM objects {only}")}
        for photo, score in scores.items():
            places, relations = dict[int, int](), []
            for part, (s, o, predicate, own) in zip(parts, best[photo], strict=True):
                places |= dict(zip(part.nodes, (int(s), int(o)), strict=False))
                if len(part.nodes) > 1:
                    ends = {"subject": part.nodes[0], "object": part.nodes[1]}
                    word = self._words[int(predicate)]
                    relations.append(ends | {"predicate": word, "score": short(own)})
            found = [self._object(*objects[photo, places[n]]) for n in range(len(asked.nodes))]
            image = json.loads(images[photo])
            yield Hit(image["id"], short(score), found, relations, image)

    def _object(self, kind: int, score: float, box: list[float] | None) -> dict[str, Any]:
        name, attributes = split_node(self._words[kind])
        found = {"name": name, "attributes": attributes, "box": box and list(map(short, box))}
        return {key: value for key, value in found.items() if value} | {"score": short(score)}

    def _rows(self, sql: str) -> list[Any]:
        return self._database.execute(sql).fetchall()


def _fitting(table: str, columns: str, fits: dict[str, dict[int, float] | None]) -> str:
    """The rows whose words have a weight, with their score times those as their fit.

    Only numbers are written into SQL, and never a user's words.
    """
    joins, factors = "", "score"
    for column, weights in fits.items():
        if weights is not None:
            pairs = ", ".join(f"({key}, {value}::FLOAT)" for key, value in weights.items())
            values = f"(VALUES {pairs or '(-1, 0)'}) AS of_{column}(id, weight)"
            joins += f" JOIN {values} ON {column} = of_{column}.id"
            factors += f" * of_{column}.weight"
    return f"SELECT photo, {columns}, score, {factors} AS fit FROM {table}{joins}"


def _ways(parts: list[_Part]) -> str:
    """Every way to fit all parts in one photo: a thing is one object, and two things are two."""
    conditions, places = ["true"], dict[int, str]()
    for number, part in enumerate(parts):
        conditions.append(f"p{number}.photo = p0.photo")
        for node, end in zip(part.nodes, "so", strict=False):
            conditions.append(f"{places.setdefault(node, f'p{number}.{end}')} = p{number}.{end}")
    conditions += [f"{a} <> {b}" for a, b in itertools.combinations(places.values(), 2)]
    names = [f"p{number}" for number in range(len(parts))]
    way = ", ".join(f"[{p}.s, {p}.o, {p}.predicate, {p}.score]" for p in names)
    tables = ", ".join(f"({part.rows}) AS {p}" for p, part in zip(names, parts, strict=True))
    fit = " * ".join(f"{p}.fit" for p in names)
    holds = " AND ".join(conditions)
    return f"SELECT p0.photo, {fit} AS fit, [{way}] AS way FROM {tables} WHERE {holds}"
