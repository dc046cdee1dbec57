"""Whether a word names an object or is a predicate, so that no model says "dog on under"."""

import collections
import enum
from collections.abc import Iterable, Mapping

from wsgg.data.scene_graphs import TextGraph, normalize, split_node
from wsgg.parsing import lexicon

_LEAST_SHARE = 0.02  # of a word's uses. Rarer ones are taken for the parser's mistakes.
_PREPOSITIONS = lexicon.PREPOSITIONS | {"at", "by", "for", "from", "into", "of", "to", "with"}


class Role(enum.IntFlag):
    UNKNOWN = 0  # It may be either.
    OBJECT = 1
    PREDICATE = 2


Roles = Mapping[str, Role]


def joined(entries: Iterable[tuple[str, Role]]) -> dict[str, Role]:
    """A word that is listed in both roles has both."""
    roles: dict[str, Role] = {}
    for word, role in entries:
        roles[word] = roles.get(word, Role.UNKNOWN) | role
    return roles


def from_counts(
    objects: collections.Counter[str], predicates: collections.Counter[str]
) -> dict[str, Role]:
    return joined(
        (word, role)
        for role, counts in [(Role.OBJECT, objects), (Role.PREDICATE, predicates)]
        for word, count in counts.items()
        if count >= _LEAST_SHARE * (objects[word] + predicates[word])
    )


def from_graphs(graphs: Iterable[TextGraph]) -> dict[str, Role]:
    objects, predicates = collections.Counter[str](), collections.Counter[str]()
    for graph in graphs:
        for name, attributes in map(split_node, graph.nodes):
            objects.update(map(normalize, [name, *attributes]))
        predicates.update(normalize(predicate) for _, predicate, _ in graph.edges)
    return from_counts(objects, predicates)


def of(word: str, known: Roles) -> Role:
    """A new word that ends in a preposition is a predicate, if the model keeps roles at all."""
    ends_in_preposition = word.rpartition(" ")[2] in _PREPOSITIONS
    return known.get(word) or (Role.PREDICATE if known and ends_in_preposition else Role.UNKNOWN)
