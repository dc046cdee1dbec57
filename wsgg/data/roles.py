"""Whether a word names an object or is a predicate, so that no model says "dog on under"."""

import collections
import enum
from collections.abc import Iterable, Mapping

from wsgg.data import prepositions
from wsgg.data.scene_graphs import TextGraph, normalize, split_node

_LEAST_SHARE = 0.2  # of a word's uses in parsed captions


class Role(enum.IntFlag):
    """The places in a triple that a word may take. It can have both."""

    UNKNOWN = 0  # It may be either.
    OBJECT = 1
    PREDICATE = 2


Roles = Mapping[str, Role]


def joined(entries: Iterable[tuple[str, Role]]) -> dict[str, Role]:
    """The roles of listed words. One that is listed in both has both."""
    roles: dict[str, Role] = {}
    for word, role in entries:
        roles[word] = roles.get(word, Role.UNKNOWN) | role
    return roles


class Uses:
    """How often each word has each role in some text graphs."""

    def __init__(self) -> None:
        self.given: collections.Counter[tuple[str, Role]] = collections.Counter()
        self._parsed: collections.Counter[tuple[str, Role]] = collections.Counter()
        self._attributes: set[str] = set()

    def add(self, graph: TextGraph, is_parsed: bool) -> None:
        """Counts a graph's words. A graph that `is_parsed` from a caption can have mistakes."""
        counts = self._parsed if is_parsed else self.given
        for name, attributes in map(split_node, graph.nodes):
            counts[normalize(name), Role.OBJECT] += 1
            self._attributes.update(map(normalize, attributes))
        counts.update((normalize(predicate), Role.PREDICATE) for _, predicate, _ in graph.edges)

    def update(self, other: Uses) -> None:
        """Adds another's counts."""
        self.given.update(other.given)
        self._parsed.update(other._parsed)
        self._attributes.update(other._attributes)

    def roles(self) -> dict[str, Role]:
        """Every given role, and the parsed ones that are too common to be the parser's mistakes."""
        parsed = self._parsed

        def share(word: str, role: Role) -> float:
            return parsed[word, role] / (parsed[word, Role.OBJECT] + parsed[word, Role.PREDICATE])

        found = joined([*self.given, *(use for use in parsed if share(*use) >= _LEAST_SHARE)])
        return dict.fromkeys(self._attributes, Role.OBJECT) | found  # "orange" is no predicate.


def of(word: str, known: Roles) -> Role:
    """A word's role. A new one that ends in a preposition is a predicate, if any are `known`."""
    ends_in_preposition = word.rpartition(" ")[2] in prepositions.ALL
    return known.get(word) or (Role.PREDICATE if known and ends_in_preposition else Role.UNKNOWN)
