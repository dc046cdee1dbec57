"""A caption's words, each with its part of speech."""

import dataclasses
import enum
import functools
import re
from collections.abc import Iterable, Iterator
from typing import Any

from wsgg.data import prepositions
from wsgg.parsing import lexicon


class Kind(enum.StrEnum):
    """The parts of speech that the rules tell apart."""

    ARTICLE = "article"  # a, one, another: what follows is singular
    DETERMINER = "determiner"  # the, some
    POSSESSIVE = "possessive"  # his, their
    NUMBER = "number"
    PRONOUN = "pronoun"
    NOUN = "noun"
    PLURAL = "plural"
    ADJECTIVE = "adjective"
    APOSTROPHE = "apostrophe"  # the 's of "man's"
    VERB = "verb"  # rides, ride
    GERUND = "gerund"  # riding
    PARTICIPLE = "participle"  # ridden
    BE = "be"
    MODAL = "modal"  # might, perhaps, as if
    PREPOSITION = "preposition"
    ADVERB = "adverb"
    NEGATION = "negation"
    RELATIVE = "relative"  # that, which, who
    INCLUDING = "including"  # also "such as"
    AND = "and"  # also "or" and "but"
    COMMA = "comma"
    WHILE = "while"  # and others that open a clause
    THERE = "there"  # of "there is"
    STOP = "stop"


NOUNS = frozenset([Kind.NOUN, Kind.PLURAL])
VERBS = frozenset([Kind.VERB, Kind.GERUND, Kind.PARTICIPLE])
DETERMINERS = frozenset([Kind.ARTICLE, Kind.DETERMINER, Kind.POSSESSIVE])


@dataclasses.dataclass(slots=True)
class Word:
    """A word of a caption, or several that work as one, such as "next to"."""

    text: str
    kind: Kind


def text(words: Iterable[Word]) -> str:
    """The words, joined by spaces."""
    return " ".join(word.text for word in words)


def _by_word(classes: dict[Kind, Iterable[str]]) -> dict[str, Kind]:
    return {word: kind for kind, words in classes.items() for word in words}


_PENN_TAGS = _by_word(
    {
        Kind.DETERMINER: ["DT", "PDT"],
        Kind.POSSESSIVE: ["PRP$"],
        Kind.NUMBER: ["CD"],
        Kind.PRONOUN: ["PRP"],
        Kind.NOUN: ["NN", "NNP", "FW", "UH", "XX", "ADD"],
        Kind.PLURAL: ["NNS", "NNPS"],
        Kind.ADJECTIVE: ["JJ", "JJR", "JJS", "AFX"],
        Kind.APOSTROPHE: ["POS"],
        Kind.VERB: ["VB", "VBP", "VBZ"],
        Kind.GERUND: ["VBG"],
        Kind.PARTICIPLE: ["VBN", "VBD"],
        Kind.MODAL: ["MD"],
        Kind.PREPOSITION: ["IN", "TO", "RP"],
        Kind.ADVERB: ["RB", "RBR", "RBS"],
        Kind.RELATIVE: ["WDT", "WP", "WP$"],
        Kind.AND: ["CC"],
        Kind.WHILE: ["WRB"],
        Kind.THERE: ["EX"],
    }
)
# Whatever the tagger says of them.
_CLOSED = _by_word(
    {
        Kind.ARTICLE: lexicon.SINGULAR_DETERMINERS,
        Kind.DETERMINER: lexicon.QUANTIFIERS,
        Kind.NOUN: [*lexicon.SOMEONE, *lexicon.COMPOUNDS, *lexicon.RESPELLED.values()],
        Kind.PRONOUN: ["each other", "one another", "others"],
        Kind.POSSESSIVE: ["his", "its", "their", "whose"],
        Kind.BE: lexicon.BE,
        Kind.MODAL: lexicon.GUESSES,
        Kind.PREPOSITION: [*prepositions.MISTAGGED, *lexicon.LONG_PREPOSITIONS],
        Kind.ADVERB: lexicon.LONG_ADVERBS,
        Kind.NEGATION: lexicon.NEGATIONS,
        Kind.INCLUDING: lexicon.INCLUDING,
        Kind.AND: ["as well as", "along with", "and also", "plus", "paired with"],
        Kind.COMMA: [","],
        Kind.WHILE: lexicon.SUBORDINATORS,
        Kind.STOP: [".", "!", "?", ";", ":", "..."],
    }
)
_FIRST_WORDS = {phrase.split()[0] for phrase in [*_CLOSED, *lexicon.RESPELLED] if " " in phrase}
_LONGEST = 3


def read(tokens: Iterable[Any]) -> list[Word]:
    """Words from spaCy's tagged tokens. Symbols are left out."""
    singles, words, at = list(_unhyphenated(tokens)), list[Word](), 0
    while at < len(singles):
        word, length = _fixed_phrase(singles[at : at + _LONGEST])
        at += length
        words.append(word)
    return words


@functools.lru_cache(maxsize=2**16)
def uses(word: str) -> frozenset[str]:
    """What the dictionary lets a word be: "NOUN", "VERB", "ADJ" or "ADV". Empty if it lacks it."""
    import lemminflect  # Late: it imports spaCy.

    return frozenset(lemminflect.getAllLemmas(word))


@functools.lru_cache(maxsize=2**16)
def verb_of(word: str) -> str:
    """A verb's plain form: "ride" for "ridden". Any other word stays as it is."""
    import lemminflect

    return lemminflect.getAllLemmas(word, "VERB").get("VERB", [word])[0]


def _unhyphenated(tokens: Iterable[Any]) -> Iterator[Word]:
    """Joins what spaCy cuts at hyphens: "t-shirt" is a noun, and "snow-covered" an adjective."""
    before = ""
    for token in tokens:
        own, kind = token.text, _PENN_TAGS.get(token.tag_)
        if own[0].isalnum() and not token.whitespace_ and token.doc[token.i + 1 :][:1].text == "-":
            before += own + "-"
        elif own == "-":
            continue
        elif before and own[0].isalnum():
            yield Word(before + own, kind if kind in NOUNS else Kind.ADJECTIVE)
            before = ""
        elif own in ("'s", "'"):
            yield Word(own, Kind.BE if kind == Kind.VERB else Kind.APOSTROPHE)
        elif own in _CLOSED:
            yield Word(own, _CLOSED[own])
        elif re.search(r"[^\W_]", own):
            yield Word(own, kind or Kind.NOUN)


def _fixed_phrase(words: list[Word]) -> tuple[Word, int]:
    """The word that starts here, and how many of these it takes."""
    for length in range(len(words), 1, -1) if words[0].text in _FIRST_WORDS else ():
        phrase = text(words[:length])
        for stem, ending in (phrase, ""), (phrase.removesuffix("s"), "s"):
            stem = lexicon.RESPELLED.get(stem, stem)
            if kind := _CLOSED.get(stem):
                return Word(stem + ending, Kind.PLURAL if ending else kind), length
    return words[0], 1
