"""A sentence's noun phrases, and which of them name things that a box could hold."""

import dataclasses
import itertools
from collections.abc import Iterator, Sequence

from wsgg.parsing import abstract, inflection, lexicon
from wsgg.parsing.links import Link
from wsgg.parsing.words import DETERMINERS, NOUNS, Kind, Word, text

_MODIFIERS = NOUNS | {Kind.ADJECTIVE, Kind.NUMBER}
_OWNERS = {"its": "it", "his": "him", "her": "her", "their": "them"}


@dataclasses.dataclass(eq=False)
class Phrase:
    """A noun phrase, such as "a brown horse", with the links on either side of it."""

    link: Link
    words: list[Word]
    after: Link = dataclasses.field(init=False)
    owner: Phrase | None = None  # "the man" of "the man's hat"
    is_thing: bool = True

    @property
    def head(self) -> Word:
        """Its last word, which says what the thing is."""
        return self.words[-1]

    @property
    def noun(self) -> str:
        """That word in the singular, as the lexicon lists it."""
        return inflection.singular(self.head.text).rpartition(" ")[2]

    @property
    def name(self) -> str:
        """The nouns that it ends in, or "person" for "someone" and the like."""
        if len(self.words) > 1 and self.words[-2].text in ("word", "words", "letter", "letters"):
            return self.words[-2].text  # the word stop
        return lexicon.ANYONE.get(self.head.text) or text(self.words[self._name_start :])

    @property
    def attributes(self) -> list[str]:
        """The adjectives and nouns before its name."""
        described = (word for word in self.words[: self._name_start] if word.kind != Kind.NUMBER)
        return [word.text for word in described if word.kind in _MODIFIERS]

    @property
    def determiner(self) -> str:
        """Such as "a", "the" or "his", or ""."""
        return self.words[0].text if self.words[0].kind in DETERMINERS else ""

    @property
    def is_pronoun(self) -> bool:
        """Whether it is "it", "they" or the like."""
        return self.head.kind == Kind.PRONOUN

    @property
    def is_animate(self) -> bool:
        """Whether it is a person or an animal."""
        return self.noun in lexicon.ANIMATE or self.head.text in lexicon.PERSONAL

    @property
    def _name_start(self) -> int:
        start = len(self.words) - 1
        while start and (before := self.words[start - 1]).kind in NOUNS:
            if before.text in lexicon.COLOURS | {"sleeve"} and self.noun not in ("juice", "slice"):
                break
            start -= 1
        return start


def sentences(words: Sequence[Word]) -> Iterator[list[Phrase]]:
    """The noun phrases of each sentence that has any."""
    for is_stop, own in itertools.groupby(words, lambda word: word.kind == Kind.STOP):
        if not is_stop and (phrases := _linked(list(own))):
            yield _without_frames(phrases)


def _linked(words: list[Word]) -> list[Phrase]:
    """The phrases of one sentence. An owner is part of the phrase that it owns."""
    phrases, end = list[Phrase](), 0
    for start, stop in _spans(words):
        between = [word for word in words[end:start] if not _is_amount(word)]
        if len(between) < start - end and between and between[-1].text == "of":
            between.pop()  # "two of the dogs"
        phrase, end = Phrase(Link(between), words[start:stop]), stop
        if phrases and [word.kind for word in between] == [Kind.APOSTROPHE]:
            phrase.owner = phrases.pop()
            phrase.link, phrase.owner.after = phrase.owner.link, phrase.link
            phrase.owner.is_thing = _is_thing(phrase.owner)
        elif owner := _owner_in_name(phrase):
            phrase.owner, phrase.words = owner, phrase.words[-1:]
        if phrases:
            phrases[-1].after = phrase.link
        phrases.append(phrase)
    if phrases:
        phrases[-1].after = Link(words[end:])
    return _with_hidden_subject(phrases[0]) if len(phrases) == 1 else phrases


def _owner_in_name(phrase: Phrase) -> Phrase | None:
    """The elephant of "elephant leg", and the man of "mans hat", which lost its apostrophe."""
    if len(phrase.words) < 2 or phrase.words[-2].kind not in NOUNS:
        return None
    *before, last = phrase.words[:-1]
    noun = last.text.removesuffix("s")
    is_part = phrase.noun in lexicon.PARTS and noun in lexicon.ANIMATE | lexicon.VEHICLES
    if not (is_part or (noun != last.text and noun in lexicon.ANIMATE)):
        return None
    owner = Phrase(phrase.link, [*before, Word(noun, Kind.NOUN)])
    owner.after = phrase.link
    return owner


def _with_hidden_subject(only: Phrase) -> list[Phrase]:
    """In "grassy field man is playing on", two phrases look like one name."""
    tail = [word.kind for word in only.after.words]
    is_compound = len(only.words) > 1 and only.words[-2].kind in NOUNS
    if not is_compound or tail[:1] != [Kind.BE] or tail[-1] != Kind.PREPOSITION:
        return [only]
    subject = Phrase(Link([]), [only.words.pop()])
    subject.after, only.after = only.after, subject.link
    return [only, subject]


def _is_amount(word: Word) -> bool:
    return word.kind in DETERMINERS or word.kind == Kind.NUMBER


def _spans(words: list[Word]) -> Iterator[tuple[int, int]]:
    """Where each noun phrase starts and ends: determiners, modifiers, and a last noun."""
    at = 0
    while at < len(words):
        start, end = at, at + 1 if words[at].kind == Kind.PRONOUN else 0
        while not end and at < len(words) and words[at].kind in DETERMINERS:
            at += 1
        while at < len(words) and _goes_on(words, at, start):
            at += 1
            end = at if words[at - 1].kind in NOUNS else end
        if end:
            yield start, end
        at = end or max(at, start + 1)


def _goes_on(words: list[Word], at: int, start: int) -> bool:
    """Whether a word belongs to the phrase before it: "a big, very old red and white barn"."""
    word, last = words[at], words[at - 1] if at > start else None
    following = words[at + 1] if at + 1 < len(words) else word
    if word.kind in (Kind.AND, Kind.COMMA):
        is_open = last and (
            last.kind in (Kind.ADJECTIVE, Kind.COMMA) or last.text in lexicon.COLOURS
        )
        is_modifier = (
            following.kind in (Kind.ADJECTIVE, Kind.AND) or following.text in lexicon.COLOURS
        )
        return (
            bool(is_open) and (is_modifier or following.kind == Kind.NOUN) and following is not word
        )
    if word.kind == Kind.ADVERB:
        return following.kind == Kind.ADJECTIVE and bool(last and last.kind not in NOUNS)
    if word.kind == Kind.NUMBER:
        return not (last and last.kind in NOUNS)
    return word.kind in _MODIFIERS


def _without_frames(phrases: list[Phrase]) -> list[Phrase]:
    """In "X of Y", X is often only a frame for Y: a place, an amount, a picture or a quality."""
    kept: list[Phrase] = []
    for phrase in phrases:
        if kept and phrase.link.is_of and (link := _link_through(kept[-1], phrase)):
            kept.pop()
            phrase.link = link
        elif phrase.owner and (link := _link_through(phrase, phrase.owner, is_owned=True)):
            phrase.owner.link, phrase.owner.after = link, phrase.after  # "to the cat's right"
            phrase = phrase.owner
        elif phrase.determiner in _OWNERS and phrase.noun in ("left", "right"):  # "to its left"
            pronoun = Phrase(phrase.link, [Word(_OWNERS[phrase.determiner], Kind.PRONOUN)])
            pronoun.link = _link_through(phrase, pronoun, is_owned=True) or phrase.link
            pronoun.after, phrase = phrase.after, pronoun
        phrase.is_thing = _is_thing(phrase) or (bool(kept) and _is_dress(kept[-1], phrase))
        kept.append(phrase)
    for phrase, following in itertools.pairwise(kept):
        phrase.after = following.link
    return kept


def _link_through(frame: Phrase, inner: Phrase, is_owned: bool = False) -> Link | None:
    """If the first phrase is only a frame, the link that leads past it to the `inner` one."""
    before, noun = list(frame.link.words), frame.noun
    follows_preposition = bool(before) and before[-1].kind == Kind.PREPOSITION
    if noun in lexicon.PLACES and follows_preposition and before[-1].text != "of":
        if is_owned and noun in lexicon.PARTS:
            return None  # "on a horse's back"
        place = [word.text for word in frame.words if word.text in lexicon.PLACES]
        return Link([*before, Word(" ".join([*(place or [noun]), "of"]), Kind.PREPOSITION)])
    if noun in lexicon.PLACES and not is_owned and (frame.link.verb or not _is_thing(inner)):
        return frame.link
    if noun == "heart" and text(before) == "in":
        return Link([Word("in the heart of", Kind.PREPOSITION)])
    if noun in ("lack", "absence"):
        return Link([*before, Word("no", Kind.NEGATION)])
    is_amount = noun in lexicon.AMOUNTS and not is_owned
    is_thing = _is_thing(frame) if is_owned else frame.is_thing or noun in lexicon.PLACES
    return frame.link if is_amount or not is_thing else None


def _is_thing(phrase: Phrase) -> bool:
    noun, before = phrase.noun, phrase.link.words[-1:]
    follows_preposition = bool(before) and before[0].kind == Kind.PREPOSITION
    if noun in lexicon.PICTURES:
        return not _is_the_picture(phrase, follows_preposition)
    if noun in lexicon.SETTINGS:
        is_garment = noun == "top" and len(phrase.words) > 1 + (phrase.determiner == "the")
        is_owned = bool(phrase.owner) or phrase.words[0].kind == Kind.POSSESSIVE
        is_part = noun in ("top", "back", "side", "front") and not follows_preposition
        return is_garment or is_part or (noun == "back" and is_owned) or " " in phrase.name
    if noun in lexicon.COLOURS:
        is_counted = phrase.determiner or phrase.head.kind == Kind.PLURAL
        return noun == "orange" and bool(is_counted or not phrase.link.predicate)
    return not abstract.is_abstract(noun)


def _is_dress(before: Phrase, phrase: Phrase) -> bool:
    """In "a man in black", the colour stands for his clothes."""
    is_worn = text(phrase.link.predicate) in ("in", "wearing", "dressed in")
    return is_worn and before.noun in lexicon.PEOPLE and phrase.noun in lexicon.COLOURS


def _is_the_picture(phrase: Phrase, follows_preposition: bool) -> bool:
    """Whether "photo" or the like is the very one that is described, and not one on a wall."""
    is_definite = phrase.determiner in ("the", "this")
    if phrase.noun == "frame":
        return is_definite and len(phrase.words) == 2 and bool(phrase.link.words)
    if phrase.after.is_of:
        return not phrase.link.predicate or phrase.link.verb in {*lexicon.SHOWING, "paint"}
    if follows_preposition:
        return is_definite
    is_placed = bool(phrase.after.predicate) and phrase.after.verb in (
        "",
        "hang",
        "mount",
        "sit",
        "frame",
        "lean",
        "paint",
    )
    return not (phrase.link.predicate or is_placed or phrase.head.kind == Kind.PLURAL)
