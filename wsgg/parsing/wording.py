"""One wording for one fact: possession as "has", passives as actives, clothes as "wearing"."""

import re
from collections.abc import Iterator, Sequence

from wsgg.parsing import inflection, lexicon
from wsgg.parsing.references import Group, Thing, Things
from wsgg.parsing.words import VERBS, Kind, Word, text, uses, verb_of

Edge = tuple[Thing, str, Thing]


def edges(
    subject: Thing, predicate: Sequence[Word], target: Thing, is_prose: bool
) -> Iterator[Edge]:
    """A relation in its usual wording, which may exchange its ends. None if it can't be seen.

    A long description `is_prose`: it has many ways to say "has", and many figures of speech.
    """
    words = re.sub(r"\b(inside|outside|beside|alongside|off|atop) of$", r"\1", text(predicate))
    verb, _, rest = words.partition(" ")
    plain = f"{verb_of(verb)} {rest}".strip()
    is_passive = predicate[0].kind == Kind.PARTICIPLE
    if words in ("of", "of the"):
        yield from _genitive(subject, target, words == "of", is_prose)
    elif _is_worn(subject, plain, target):
        yield subject, "wearing", target
    elif plain in lexicon.HAVING_VERBS:
        yield subject, "has", target
    elif is_passive and rest in ("with", "in", "by") and verb in lexicon.COVERED:
        yield target, _active(verb), subject
    elif is_prose and (words == "with" or (is_passive and rest == "with")):
        yield subject, "with" if target.is_animate and subject.is_animate else "has", target
    elif is_prose and predicate[0].kind in VERBS and verb_of(verb) not in lexicon.LITERAL:
        return
    elif is_passive and rest == "by" and verb not in lexicon.PLACED:
        yield target, _active(verb), subject
    elif words not in lexicon.EMPTY_PREDICATES:
        yield subject, words, target


def owning(owners: Group, owned: Group) -> list[Edge]:
    """What "his hand" or "its roof" says. "Her dog" says nothing that can be seen."""
    return [
        (owner, "has", thing)
        for owner in owners[:1]
        for thing in owned
        if thing.noun in lexicon.PARTS - {"body", "surface"}
    ]


def in_adjectives(thing: Thing, attributes: Sequence[str], things: Things) -> list[Edge]:
    """The relations in "a snow-covered roof" and "a dark haired man", with their new things."""
    words, found = " ".join(attributes).replace("-", " ").split(), list[Edge]()
    for before, word in zip(["", *words], words, strict=False):
        if word in lexicon.COVERED and "NOUN" in uses(before):
            found.append((things.add(Thing(before, before)), _active(word), thing))
        elif part := lexicon.HAVING.get(word):
            found.append((thing, "has", things.add(Thing(part, part, False, before.split()))))
    return found


def _genitive(first: Thing, second: Thing, is_bare: bool, is_prose: bool) -> Iterator[Edge]:
    """The relation in "first of second": a dog has a tail, but soup is in a bowl."""
    if first.noun in lexicon.LIKENESSES:
        return
    if is_bare and first.noun in lexicon.CONTAINERS:
        yield second, "on" if first.noun in lexicon.SURFACES else "in", first
    elif not is_bare or first.noun in lexicon.PARTS:
        yield second, "has", first
    elif first.noun in lexicon.EXPANSES or (second.is_plural and not first.is_plural):
        yield first, "has", second
    elif not is_prose:
        yield second, "has", first


def _is_worn(subject: Thing, predicate: str, target: Thing) -> bool:
    if predicate in lexicon.WEARING:
        return subject.is_animate or predicate.endswith(" in")
    is_dress = subject.noun in lexicon.PEOPLE and target.noun in lexicon.GARMENTS
    return is_dress and predicate in ("in", "with", "sport", "adorn in", "adorn with")


def _active(participle: str) -> str:
    return inflection.gerund(verb_of(participle))
