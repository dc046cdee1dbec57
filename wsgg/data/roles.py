"""Whether a word names an object or is a predicate, so that no model says "dog on under"."""

import collections
import enum
from collections.abc import Iterable, Mapping

from wsgg.data.scene_graphs import TextGraph, normalize, split_node
from wsgg.parsing import lexicon

_LEAST_SHARE = 0.2  # of a word's uses in parsed captions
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


class Uses:
    """How often each word has each role in some text graphs."""

    def __init__(self) -> None:
        self.given: collections.Counter[tuple[str, Role]] = collections.Counter()
        self._parsed: collections.Counter[tuple[str, Role]] = collections.Counter()
        self._attributes: set[str] = set()

    def add(self, graph: TextGraph, is_parsed: bool) -> None:
        counts = self._parsed if is_parsed else self.given
        for name, attributes in map(split_node, graph.nodes):
            counts[normalize(name), Role.OBJECT] += 1
            self._attributes.update(map(normalize, attributes))
        counts.update((normalize(predicate), Role.PREDICATE) for _, predicate, _ in graph.edges)

    def update(self, other: "Uses") -> None:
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
    """A new word that ends in a preposition is a predicate, if the model keeps roles at all."""
    ends_in_preposition = word.rpartition(" ")[2] in _PREPOSITIONS
    return known.get(word) or (Role.PREDICATE if known and ends_in_preposition else Role.UNKNOWN)
