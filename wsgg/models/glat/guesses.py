"""`predict`'s lists for GLAT, which reads one node for a thing and not one for each guess at it."""

from typing import Any

from wsgg.data.graph_lines import Graph
from wsgg.data.scene_graphs import short

Node = dict[str, Any]  # an object or a relation


def is_list(graph: Graph) -> bool:
    """Whether its relations' scores are those of whole triples, as `predict` writes them."""
    relations = (each.get("predicate_score") and each.get("score") for each in graph.relations)
    objects = (each.get("box") and each.get("score") for each in graph.objects)
    return any(relations) and all(objects)


class Guesses:
    """A list as a `graph` with an object for each box and a relation for each pair of boxes."""

    def __init__(self, listed: Graph) -> None:
        self._listed = listed
        boxes = [tuple(each["box"]) for each in listed.objects]
        objects, self._objects = _merged(listed.objects, boxes, "name", "score")
        pairs = [
            (self._objects[each["subject"]], self._objects[each["object"]])
            for each in listed.relations
        ]
        relations, self._relations = _merged(
            listed.relations, pairs, "predicate", "predicate_score"
        )
        for relation, (subject, object_) in zip(relations, dict.fromkeys(pairs), strict=True):
            relation.update(subject=subject, object=object_)
        self.graph = Graph(listed.where, {"objects": objects, "relations": relations})
        self._before = [dict(each["scores"]) for each in [*objects, *relations]]

    def rescore(self) -> None:
        """Scores and ranks the list anew, by how `graph`'s scores have changed."""
        nodes = [*self.graph.objects, *self.graph.relations]

        def gain(place: int, word: str) -> float:
            return nodes[place]["scores"][word] / max(self._before[place][word], 1e-30)

        gains = []
        for each, place in zip(self._listed.objects, self._objects, strict=True):
            gains.append(gain(place, each["name"]))
            each["score"] = short(min(each["score"] * gains[-1], 1))
        for each, place in zip(self._listed.relations, self._relations, strict=True):
            own = gain(len(self.graph.objects) + place, each["predicate"])
            ends = gains[each["subject"]] * gains[each["object"]]
            each["predicate_score"] = short(min((each.get("predicate_score") or 0) * own, 1))
            each["score"] = short((each.get("score") or 0) * own * ends)
        self._listed.relations.sort(key=lambda each: -each["score"])


def _merged(guesses: list[Node], keys: list, word: str, score: str) -> tuple[list[Node], list[int]]:
    """A node for each key, with its guesses as `scores`; and each guess's node."""
    places = {key: place for place, key in enumerate(dict.fromkeys(keys))}
    maps: list[dict[str, float]] = [{} for _ in places]
    for guess, key in zip(guesses, keys, strict=True):
        maps[places[key]].setdefault(guess[word], guess.get(score) or 0)
    nodes = []
    for scores in maps:
        total = max(sum(scores.values()), 1)  # An LSTM scores a box anew for each pair.
        shares = {name: value / total for name, value in scores.items()}
        nodes.append({word: max(shares, key=shares.__getitem__), "scores": shares})
    return nodes, [places[key] for key in keys]
