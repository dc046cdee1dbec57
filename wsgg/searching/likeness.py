"""How well a word of the graphs answers a word of a query: 1 for the same, less for a near one."""

import functools
import pathlib

from wsgg.data import prepositions
from wsgg.parsing import inflection, lexicon

NEAR = pathlib.Path(__file__).with_name("near.txt")  # tools/near_words.py writes it
BLANK = "thing?"  # Any name answers it.
_NARROWER, _BROADER, _ALIKE = 0.8, 0.3, 0.5
_KINDS = {
    "person": lexicon.PEOPLE,
    "animal": lexicon.ANIMATE - lexicon.PEOPLE,
    "vehicle": lexicon.VEHICLES,
    "clothing": lexicon.GARMENTS,
    "child": lexicon.listed("boy girl kid baby toddler"),
}
_SAME_RELATIONS = [
    lexicon.listed(words)
    for words in (
        "on on_top_of atop upon onto", "under below beneath underneath", "above over",
        "in inside inside_of within into", "next_to beside by near adjacent_to alongside close_to",
        "has with wearing", "holding carrying holding_onto", "looking_at watching",
        "riding riding_on sitting_on", "catching chasing playing_with", "behind in_back_of",
    )
]  # fmt: skip


def of_names(asked: str, found: str, is_in_graphs: bool = False) -> float:
    """A "man" answers "person" nearly fully, and a "person" may be a "man".

    Where the graphs have the asked name too, whoever chose a near one meant something else.
    """
    asked, found = inflection.singular(asked), inflection.singular(found)
    if asked in (found, BLANK):
        return 1.0
    if found.endswith(f" {asked}") or found in _KINDS.get(asked, ()):
        return _NARROWER
    is_broader = asked.endswith(f" {found}") or asked in _KINDS.get(found, ())
    both = frozenset([asked, found])
    if both & lexicon.MEN and both & lexicon.WOMEN:
        return 0.0
    # Cubed, a sofa and a couch stay near, and a cat and a dog don't.
    near = (_BROADER if is_in_graphs else _NARROWER) * _near().get(both, 0) ** 3
    return max(_BROADER * is_broader, near)


def of_attributes(asked: list[str], found: list[str]) -> float:
    """An attribute that a thing lacks may only have gone unsaid. Another colour rules it out."""
    weight = 1.0
    for word in set(asked).difference(found):
        clashes = word in lexicon.COLOURS and not lexicon.COLOURS.isdisjoint(found)
        weight *= 0.02 if clashes else _BROADER
    return weight


def of_predicates(asked: str, found: str) -> float:
    """What is "sitting on" is "on", and what is "on" may be "sitting on"."""
    asked, found = inflection.natural(asked), inflection.natural(found)
    if asked == found:
        return 1.0
    if asked in _parts(found):
        return _NARROWER
    if any({asked, found} <= group for group in _SAME_RELATIONS):
        return _ALIKE
    own, other = _parts(asked) | {asked}, _parts(found) | {found}
    is_akin = own & other or any(own & group and other & group for group in _SAME_RELATIONS)
    return _BROADER * (1 if found in own else _ALIKE * bool(is_akin))


def _parts(predicate: str) -> set[str]:
    """The verb and the preposition of one that has both."""
    verb, _, rest = predicate.partition(" ")
    return (
        {verb, rest}
        if rest and verb not in prepositions.ALL | lexicon.PREPOSITION_STARTS
        else set()
    )


@functools.cache
def _near() -> dict[frozenset[str], float]:
    rows = (line.split("\t") for line in NEAR.read_text().splitlines())
    return {frozenset([first, second]): float(cosine) for first, second, cosine in rows}
