"""Corrections of spaCy's tags. Taggers learn from the news, and captions are fragments.

A rule's pattern lists kinds of words, or 'words' themselves. `a|b` is either, `*` is up to three,
and the word in [brackets] gets the rule's kind.
"""

import itertools
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from spacy.matcher import Matcher
from spacy.tokens import Doc

from wsgg.data import prepositions
from wsgg.parsing import lexicon
from wsgg.parsing.words import Kind, Word, uses, verb_of

_SMALL_WORDS = prepositions.ALL | lexicon.QUANTIFIERS | lexicon.DEFINITE


class Repair(NamedTuple):
    """One correction."""

    name: str
    pattern: str
    kind: Kind
    only: Callable[[str], object] = bool  # a condition on the word itself


def _may_be_noun(word: str) -> bool:
    return "NOUN" in uses(word) or not uses(word)


def _is_only_a_noun(word: str) -> bool:
    return uses(word) == {"NOUN"} and len(word) >= 5 and word not in _SMALL_WORDS


def _is_garment(word: str) -> bool:
    return word in lexicon.GARMENTS and not _may_be_adjective(word)


def _may_be_verb(word: str) -> bool:
    return "VERB" in uses(word)


def _may_be_adjective(word: str) -> bool:
    return "ADJ" in uses(word)


def _is_action(word: str) -> bool:
    return verb_of(word) in lexicon.ACTIONS and not word.endswith("ing")


def _is_plain_verb(word: str) -> bool:
    return _may_be_verb(word) and verb_of(word) == word and word not in lexicon.SETTINGS


def _is_seldom_verb(word: str) -> bool:
    return (
        not _may_be_verb(word) or word.removesuffix("s") in lexicon.SELDOM_VERBS | lexicon.COLOURS
    )


def _is_thing_or_verb(word: str) -> bool:
    return _is_plain_verb(word) and _may_be_noun(word) and not _is_action(word)


def _is_gerund(word: str) -> bool:
    return bool(re.search("[aeiouy].*ing$", word)) and word not in lexicon.NOUNS_IN_ING


def _is_action_in_ing(word: str) -> bool:
    return word.endswith("ing") and verb_of(word) in lexicon.ACTIONS


def _is_no_participle(word: str) -> bool:
    return word == "rose" or word.endswith("s") or not (_may_be_verb(word) or word.endswith("ed"))


def _is_no_adverb(word: str) -> bool:
    return not (word.endswith("ly") or word in lexicon.ADVERBS | lexicon.LONG_ADVERBS)


def _is_no_adjective(word: str) -> bool:
    return not (_may_be_adjective(word) or "-" in word) or word in lexicon.NOUNS_OR_ADJECTIVES


def _may_describe(word: str) -> bool:
    return verb_of(word) not in ("wear", "hold", "have", "carry")


_THE = "article|determiner|possessive|apostrophe"
_A_NOUN, _DESCRIBED = "noun|plural", "adjective|noun|plural"
_ING_OR_ED, _END = "gerund|participle", "stop|comma|and"
_AFTER_NOUN = "preposition|verb|be|stop"
NOUN, VERB, GERUND, ADJECTIVE = Kind.NOUN, Kind.VERB, Kind.GERUND, Kind.ADJECTIVE

# Each is named by an example. Where several fit one word, the last wins.
REPAIRS = [
    # Nouns that were taken for something else.
    Repair("a [sink]", f"{_THE} adjective* [verb|modal]", NOUN, _may_be_noun),
    Repair("near [stop] lights", "preposition adjective* [verb]", NOUN, _may_be_noun),
    Repair("[sink] in a room", f"stop adjective* [verb] preposition|be|and|{_ING_OR_ED}", NOUN),
    Repair("a brick [wall]", "[verb]", NOUN, _is_seldom_verb),
    Repair("autumn [leaves] floating", f"['leaves'] preposition|be|{_ING_OR_ED}|{_END}", NOUN),
    Repair(
        "a panda [bear]",
        "stop|preposition|gerund|verb article|determiner|possessive|adjective|noun* noun [verb]",
        NOUN,
        _is_thing_or_verb,
    ),
    Repair("holding [remote]", "gerund [verb]", NOUN),
    Repair("a [can] of soup", f"['can'] preposition|{_END}|'is'", NOUN),
    Repair("a [balcony] on a house", "[adverb]", NOUN, _is_no_adverb),
    Repair("[donut] on a plate", "[preposition|modal|determiner]", NOUN, _is_only_a_noun),
    Repair("a green [vest] and a hat", "[adjective]", NOUN, _is_garment),
    Repair("on his [back]", "possessive|apostrophe adjective* ['back']", NOUN),
    Repair("eating [salad]", "[participle]", NOUN, _is_no_participle),
    Repair(
        "next to [creek]",
        f"{_THE}|preposition|gerund|stop|noun adjective* [adjective] {_AFTER_NOUN}|{_ING_OR_ED}",
        NOUN,
        _is_no_adjective,
    ),
    Repair(
        "a [lizard] resting on",
        f"{_THE}|stop adjective* [adjective] {_ING_OR_ED} preposition|{_THE}",
        NOUN,
    ),
    Repair("a [remote] on", f"article|'the'|possessive adjective* [adjective] {_AFTER_NOUN}", NOUN),
    Repair("a tall [building]", "[gerund]", NOUN, lexicon.NOUNS_IN_ING.__contains__),
    Repair("a [crossing] near", f"{_THE} adjective* [gerund] {_AFTER_NOUN}", NOUN),
    # Verbs.
    Repair("a man [surfing]", f"{_A_NOUN}|be [noun]", GERUND, _is_gerund),
    Repair(
        "a kitten [sleeping] on",
        f"{_THE} adjective [noun|gerund] preposition",
        GERUND,
        _is_action_in_ing,
    ),
    Repair("a bowl [setting] on", f"{_A_NOUN}|be ['setting'] 'on'|'in'|'behind'", GERUND),
    Repair(
        "a man [painting] a wall",
        f"{_A_NOUN}|be ['painting'|'drawing'|'opening'|'setting'] article|determiner|possessive",
        GERUND,
    ),
    Repair("to [catch] a ball", f"'to' [verb|noun] {_THE}", VERB, _is_plain_verb),
    Repair(
        "ready to [hit] balls",
        "'to' [verb]",
        VERB,
        lambda w: w in lexicon.LITERAL - lexicon.SELDOM_VERBS,
    ),
    Repair(
        "a man [rides] the horse",
        f"{_A_NOUN}|pronoun|relative adverb* [plural] article|determiner|possessive|number",
        VERB,
        _may_be_verb,
    ),
    Repair(
        "a dog [naps] on",
        "article adjective|noun* noun [plural] preposition|adverb|adjective|stop",
        VERB,
        lambda word: not _is_seldom_verb(word),
    ),
    Repair(
        "the kite [soars] above",
        f"noun adverb* [plural] preposition|adverb|{_DESCRIBED}",
        VERB,
        _is_action,
    ),
    Repair(
        "two finches [perch] on",
        f"plural adverb* [noun|adjective] preposition|adverb|{_THE}",
        VERB,
        lambda word: _is_plain_verb(word) and not _is_seldom_verb(word),
    ),
    Repair(
        "a mug and a spoon [rest] on",
        f"and {_THE}|adjective* noun [noun] preposition|adverb|{_THE}",
        VERB,
        _is_action,
    ),
    Repair(
        "the dog, wet, [rests] on",
        f"comma|relative|'and' adverb* [{_A_NOUN}] preposition|{_THE}",
        VERB,
        _is_action,
    ),
    Repair(
        "a tower [rises], ringed by",
        f"{_THE} adjective|noun* noun [plural] comma",
        VERB,
        _is_action,
    ),
    Repair("the sign [reads] stop", "noun ['reads'|'says'|'emanates']", VERB),
    Repair(
        "its top [contrasting] with",
        "['contrasting'|'brimming'|'matching'] preposition|adverb",
        GERUND,
    ),
    Repair("carts [laden] with", "['laden'] 'with'", Kind.PARTICIPLE),
    # Adjectives.
    Repair(
        "an [outside] table", f"{_THE} adjective* ['outside'|'inside'|'near'] {_A_NOUN}", ADJECTIVE
    ),
    Repair(
        "a [parked] car",
        f"{_THE}|number|adjective|preposition|stop adverb* [{_ING_OR_ED}] {_DESCRIBED}",
        ADJECTIVE,
        _may_describe,
    ),
    Repair(
        "in tall, [swaying] grass",
        f"{_THE}|preposition adjective* adjective comma|and [{_ING_OR_ED}] {_DESCRIBED}",
        ADJECTIVE,
    ),
    Repair(
        "and [matching] pants", f"and|{_THE} ['contrasting'|'matching'] {_DESCRIBED}", ADJECTIVE
    ),
    Repair("a female [hitting] balls", "'female'|'male'|'adult'|'human' [gerund]", GERUND),
    Repair("wearing [striped] socks", f"verb|gerund|and [participle] {_DESCRIBED}", ADJECTIVE),
    Repair(
        "a snow [covered] field",
        f"{_THE}|stop|preposition|verb|gerund adjective|noun* noun [participle] {_DESCRIBED}",
        ADJECTIVE,
        lambda word: word.endswith("ed") and verb_of(word) not in lexicon.ACTIONS,
    ),
    Repair(
        "the car is [silver]",
        f"{_A_NOUN} be adverb|adjective|and* [noun] {_END}",
        ADJECTIVE,
        _may_be_adjective,
    ),
    # Small words.
    Repair(
        "two men, [each] holding a cup",
        f"['each'|'both'|'all'] {_ING_OR_ED}|be|verb|adverb|'with'|'in'|'on'",
        Kind.ADVERB,
    ),
    Repair(
        "[one] sits, and [another] stands",
        "['one'|'another'|'other'|'some'] be|verb|'on'|'in'|'with'|'wearing'|'holding'",
        Kind.PRONOUN,
    ),
    Repair("animals [like] goats", f"plural ['like'] {_DESCRIBED}", Kind.INCLUDING),
    Repair("a dog [that] lies", f"{_A_NOUN}|comma ['that']", Kind.RELATIVE),
    Repair("behind [her] is", f"['her'] be|verb|preposition|article|{_END}", Kind.PRONOUN),
    Repair("[her] hat", f"['her'] {_DESCRIBED}", Kind.POSSESSIVE),
]


class Repairer:
    """Applies the REPAIRS with spaCy's matcher."""

    def __init__(self, vocabulary: Any) -> None:
        self._vocabulary, self._matcher = vocabulary, Matcher(vocabulary, validate=False)
        self._rules: dict[int, tuple[int, Repair, int]] = {}
        for rank, repair in enumerate(REPAIRS):
            patterns, place = _patterns(repair.pattern)
            self._matcher.add(repair.name, patterns)
            self._rules[vocabulary.strings[repair.name]] = rank, repair, place

    def __call__(self, words: Sequence[Word]) -> None:
        """Corrects the words' kinds, in place. One correction may lead to another."""
        words = [Word(".", Kind.STOP), *words]
        doc = Doc(self._vocabulary, [word.text for word in words])
        for token, word in zip(doc, words, strict=True):
            token.tag_ = word.kind.value
        settled = {at for at, word in enumerate(words) if " " in word.text}  # fixed phrases
        while new := {at: kind for at, kind in self._found(doc, words) if at not in settled}:
            settled.update(new)
            if all(words[at].kind == kind for at, kind in new.items()):
                break
            for at, kind in new.items():
                is_plural = kind == Kind.NOUN and re.search("[^su]s$", words[at].text)
                words[at].kind = Kind.PLURAL if is_plural else kind
                doc[at].tag_ = words[at].kind.value

    def _found(self, doc: Doc, words: Sequence[Word]) -> list[tuple[int, Kind]]:
        found = []
        for name, start, _, alignment in self._matcher(
            doc, with_alignments=True, allow_missing=True
        ):
            rank, repair, place = self._rules[name]
            at = start + alignment.index(place)
            if repair.only(words[at].text):
                found.append((rank, at, repair.kind))
        return [(at, kind) for _, at, kind in sorted(found)]


def _patterns(pattern: str) -> tuple[list[list[dict[str, Any]]], int]:
    """A rule as the matcher's patterns, and the place in them of the word that it corrects."""
    steps: list[list[dict[str, Any]]] = []  # for each word, its alternatives
    for part in pattern.split():
        choices = part.strip("[]*").split("|")
        kinds = [Kind(each).value for each in choices if each[0] != "'"]
        texts = [each.strip("'") for each in choices if each[0] == "'"]
        if part[0] == "[":
            place = len(steps)
        if not steps:  # The matcher is far quicker if it needn't call Python to start a match.
            steps.append([*({"TAG": k} for k in kinds), *({"ORTH": text} for text in texts)])
        elif part[-1] == "*":
            steps += [[{"TAG": {"IN": kinds}, "OP": "?"}]] * 3
        else:
            steps.append(
                [{key: {"IN": own}} for key, own in (("TAG", kinds), ("ORTH", texts)) if own]
            )
    return [list(each) for each in itertools.product(*steps)], place
