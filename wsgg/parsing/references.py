"""The things that a caption has named so far, and which of them a later phrase means."""

import dataclasses

from wsgg.parsing import inflection, lexicon
from wsgg.parsing.phrases import Phrase
from wsgg.parsing.words import Kind

_MEMORY = 12  # How far back a phrase may refer. It keeps the time linear in a caption's length.
_UNNAMED = {"he": "man", "she": "woman", "they": "people"}  # where a caption starts with one


@dataclasses.dataclass(eq=False)
class Thing:
    """An entity of the graph."""

    name: str
    noun: str  # its last word, in the singular
    is_plural: bool = False
    attributes: list[str] = dataclasses.field(default_factory=list)

    @property
    def is_animate(self) -> bool:
        """Whether it is a person or an animal."""
        return self.noun in lexicon.ANIMATE

    def describe(self, attributes: list[str]) -> None:
        """Adds those that it hasn't yet."""
        self.attributes = list(dict.fromkeys([*self.attributes, *attributes]))[:_MEMORY]


Group = list[Thing]  # things that are joined by "and", and so share their relations


def has_animate(group: Group) -> bool:
    """Whether a person or an animal is among them."""
    return any(thing.is_animate for thing in group[:_MEMORY])


class Things:
    """A caption's things, in the order in which they are first named."""

    def __init__(self) -> None:
        self.all: list[Thing] = []
        self._by_noun: dict[tuple[str, bool], list[Thing]] = {}
        self._subjects: list[Group] = []
        self._mentions: list[Thing] = []

    def add(self, thing: Thing) -> Thing:
        """Makes it one of the graph's."""
        self.all.append(thing)
        self._by_noun.setdefault((thing.noun, thing.is_plural), []).append(thing)
        return thing

    def note_subject(self, group: Group) -> None:
        """A clause's subject is what later pronouns most likely mean."""
        self._subjects.append(group)

    def meant_by(self, phrase: Phrase, others: Group) -> Group:
        """What a phrase stands for, which isn't among the `others` that it is related to."""
        if phrase.is_pronoun:
            found, name = self.antecedent(phrase.head.text, others), _UNNAMED.get(phrase.head.text)
            if name and not (found or self.all):
                found = [self.add(Thing(name, inflection.singular(name), name == "people"))]
            return found
        if not phrase.is_thing:
            return []
        is_plural = phrase.head.kind == Kind.PLURAL
        thing = self._repeated(phrase, is_plural, others)
        thing = thing or self.add(Thing(phrase.name, phrase.noun, is_plural))
        thing.describe(phrase.attributes)
        self._mentions.append(thing)
        return [thing]

    def antecedent(self, pronoun: str, others: Group) -> Group:
        """The latest subject that agrees with "it", "her", "their" or the like, else any thing."""
        groups = [*self._subjects[:-_MEMORY:-1], *([m] for m in self._mentions[:-_MEMORY:-1])]
        groups = [group for group in groups if group and set(group).isdisjoint(others)]
        return next((list(group) for group in groups if agrees(pronoun, group)), [])

    def _repeated(self, phrase: Phrase, is_plural: bool, others: Group) -> Thing | None:
        """The goat that was named before, for "the goat", but not for "the other goat"."""
        if phrase.determiner not in lexicon.DEFINITE or phrase.owner:
            return None
        said = {word.text for word in phrase.words}
        earlier = self._by_noun.get((phrase.noun, is_plural), [])[:-_MEMORY:-1]
        if not earlier and phrase.noun in lexicon.GENERAL and said.isdisjoint(lexicon.OTHER):
            is_animate = phrase.noun not in ("structure", "vehicle")
            subjects = (thing for group in self._subjects[:-_MEMORY:-1] for thing in group[:1])
            alike = (s for s in subjects if (s.is_animate, s.is_plural) == (is_animate, is_plural))
            return next((thing for thing in alike if thing not in others), None)
        fitting = [
            thing
            for thing in earlier
            if thing not in others and not _differs(thing, phrase.name, said)
        ]
        return max(
            fitting, key=lambda thing: len(said.intersection(thing.attributes)), default=None
        )


def _differs(thing: Thing, name: str, said: set[str]) -> bool:
    if not (thing.name.endswith(name) or name.endswith(thing.name)):
        return True
    if (said & lexicon.OTHER).difference(thing.attributes):
        return True
    pairs = ((said & kind, kind.intersection(thing.attributes)) for kind in lexicon.CONTRASTS)
    return any(new and old and new.isdisjoint(old) for new, old in pairs)


def agrees(pronoun: str, group: Group) -> bool:
    """Whether the pronoun can stand for these things, by number and by kind."""
    first, is_several = group[0], len(group) > 1 or group[0].is_plural
    if pronoun in ("they", "them", "their"):
        return is_several or first.noun in lexicon.NEUTRAL_PEOPLE
    if pronoun in ("one", "another", "other", "others", "some"):
        return first.is_plural and len(group) == 1
    if is_several:
        return False
    if pronoun in ("it", "its"):
        return first.noun not in lexicon.PEOPLE
    if pronoun in ("he", "him", "his"):
        return first.is_animate and first.noun not in lexicon.WOMEN
    return pronoun in ("she", "her") and first.is_animate and first.noun not in lexicon.MEN
