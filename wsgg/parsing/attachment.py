"""Whom a preposition is said of, where it follows another relation's object."""

from collections.abc import Sequence
from typing import NamedTuple

from wsgg.parsing import lexicon
from wsgg.parsing.phrases import Phrase
from wsgg.parsing.references import Group, has_animate
from wsgg.parsing.words import Kind, Word, text

_WORN = lexicon.GARMENTS | {"hair"}
_ON_THE_BODY = lexicon.GARMENTS | lexicon.BODY_PARTS
_MOVING = ("into", "onto", "from", "out of")  # They tell where the object goes or comes from.
_SMALL_PLACES = lexicon.PLACES | lexicon.BODY_PARTS | {"air"}


class Statement(NamedTuple):
    """Its groups are shared, so that a thing which joins one later has its relations too."""

    subjects: Group
    predicate: Sequence[Word]
    objects: Group

    @property
    def is_possession(self) -> bool:
        """Whether it says "with" or "has"."""
        return text(self.predicate) in lexicon.POSSESSION


def is_about_subject(before: Statement, phrase: Phrase) -> bool:
    """Whether a phrase such as "on a beach" is about the subject `before` it, or the object."""
    word, last = text(phrase.link.predicate), before.objects[-1].noun
    has_verb = before.predicate[0].kind != Kind.PREPOSITION
    is_agent = has_animate(before.subjects) and not has_animate(before.objects)
    if word == "with":  # a man hitting a ball with a bat; but: wearing a hat with a logo
        is_tool = has_verb and last not in lexicon.GARMENTS and last not in lexicon.PARTS
        return is_agent and (is_tool or phrase.noun in _ON_THE_BODY)
    if phrase.is_pronoun or phrase.noun in _SMALL_PLACES:  # holding a bat in his hand
        return False
    if phrase.noun in lexicon.GARMENTS and word == "in":  # a man on a bench in a hat
        return is_agent
    if last in _WORN:  # a man in a hat on a bench; but: in a vest over a shirt
        return phrase.noun not in lexicon.GARMENTS
    if before.is_possession or last in lexicon.BODY_PARTS:  # a man with a foot on a rock
        return False
    if has_verb and len(before.predicate) == 1:  # riding a horse on a beach
        return has_animate(before.subjects) and word not in _MOVING
    # a cat on a rug near a door; but: a cat on a bed in a room
    return has_verb or word not in ("in", "on", "at", "inside")
