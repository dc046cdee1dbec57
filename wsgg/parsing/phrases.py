"""Noun phrases, and the words that link each to the one before."""

import dataclasses
import re

from wsgg.parsing import lexicon
from wsgg.parsing.words import Word

_NOUN_PHRASE = re.compile(r"i|[ado]*(?:r*[j1](?:&+(?=r*j))?|[nsG])*[nsG]")


@dataclasses.dataclass(eq=False)
class Phrase:
    """A noun phrase, such as "a brown horse", and the `link` before it, such as "is riding"."""

    link: list[Word]
    words: list[Word]
    attributes: list[str]

    @property
    def head(self) -> Word:
        """Its last word, which says what the thing is."""
        return self.words[-1]

    @property
    def name(self) -> str:
        """The entity's name: the nouns that it ends in, or "person" for "someone" and the like."""
        if self.head.text in lexicon.PEOPLE_PRONOUNS:
            return "person"
        return " ".join(word.text for word in self.words[_name_start(self.words) :])

    @property
    def is_animate(self) -> bool:
        """Whether it is a person or an animal."""
        return self.head.text in lexicon.ANIMATE or self.head.text in lexicon.PEOPLE_PRONOUNS


def kinds(words: list[Word]) -> str:
    """The words' kinds as one string, for patterns to match. words.py lists the letters."""
    return "".join(word.kind for word in words)


def text(words: list[Word]) -> str:
    """The words, joined by spaces."""
    return " ".join(word.text for word in words)


def split(words: list[Word]) -> tuple[list[Phrase], list[Word]]:
    """Cuts a caption into its noun phrases, and the words after the last of them."""
    phrases: list[Phrase] = []
    end = 0
    for match in _NOUN_PHRASE.finditer(kinds(words)):
        own = words[match.start() : match.end()]
        modifiers = [word.text for word in own[: _name_start(own)] if word.kind in "jnsG"]
        phrase = Phrase(words[end : match.start()], own, modifiers)
        end = match.end()
        if phrases and text(phrase.link) == "of" and (link := _absorbed(phrases[-1])) is not None:
            phrases.pop()
            phrase.link = link
        phrases.append(phrase)
    for phrase in phrases:
        is_garment = phrase.name == "top" and phrase.attributes  # "in a blue top"
        if phrase.name in lexicon.SETTINGS and kinds(phrase.link).endswith("p") and not is_garment:
            phrase.words = [phrase.head._replace(kind="i")]  # It refers to nothing.
    return phrases, words[end:]


def _name_start(words: list[Word]) -> int:
    return min(len(kinds(words).rstrip("nsG")), len(words) - 1)


def _absorbed(before: Phrase) -> list[Word] | None:
    """In "X of Y", X may be no thing but a place or an amount. If so, the link that leads to Y."""
    head = before.head.text
    if head in lexicon.PLACES and kinds(before.link).endswith("p") and before.link[-1].text != "of":
        place = [word for word in before.words if word.text in lexicon.PLACES]
        of = before.head._replace(text="of")
        return [*before.link, *(word._replace(kind="p") for word in [*place, of])]
    is_whole_picture = head in lexicon.DEPICTIONS and not re.search("[pgv]", kinds(before.link))
    if head in lexicon.QUANTITIES or is_whole_picture:
        return before.link
    return None
