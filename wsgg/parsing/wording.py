"""One wording for one fact: possession as "has", passives as actives, clothes as "wearing"."""

import re

from wsgg.parsing import lexicon
from wsgg.parsing.phrases import Phrase, kinds, text
from wsgg.parsing.words import Word

Edge = tuple[Phrase, str, Phrase]


def edge(subject: Phrase, predicate: list[Word], target: Phrase) -> Edge:
    """A relation in its usual wording, which may exchange the subject and the target."""
    words = re.sub(r"^((?:\S+ )?(?:inside|outside|beside|off|atop)) of$", r"\1", text(predicate))
    if words == "of":
        return _genitive(subject, target)
    if words == "full of":
        return subject, "has", target
    if words in ("in", "with", "dressed in") and _is_worn(subject, target):
        return subject, "wearing", target
    if kinds(predicate) == "ep":
        verb, preposition = (word.text for word in predicate)
        covers = verb in lexicon.COVERED and preposition in ("with", "in")
        if covers or (preposition == "by" and verb not in lexicon.PLACED):
            return target, _active(verb), subject
    return subject, words, target


def _genitive(first: Phrase, second: Phrase) -> Edge:
    """The relation in "first of second": a dog has a tail, but soup is in a bowl."""
    if second.words[0].kind not in "ado":
        if first.head.text in lexicon.CONTAINERS:
            return second, "on" if first.head.text in lexicon.SURFACES else "in", first
        if second.head.kind == "s" and first.head.text not in lexicon.BODY_PARTS:
            return first, "has", second
    return second, "has", first


def _is_worn(subject: Phrase, target: Phrase) -> bool:
    return subject.is_animate and target.head.text in lexicon.GARMENTS


def _active(participle: str) -> str:
    regular = re.sub("ed$", "ing", re.sub("ied$", "yed", participle))
    return lexicon.IRREGULAR_PARTICIPLES.get(participle, regular)
