"""The words between two noun phrases, which say how the second joins the sentence."""

import functools
from collections.abc import Sequence

from wsgg.parsing import lexicon
from wsgg.parsing.words import VERBS, Kind, Word, text, verb_of

_JOINTS = frozenset([Kind.COMMA, Kind.AND, Kind.WHILE, Kind.RELATIVE, Kind.THERE, Kind.INCLUDING])


class Link:
    """Such as "is red, and stands next to". Its `joint` is ", and", and its `rest` follows that."""

    def __init__(self, words: Sequence[Word]) -> None:
        self.words = words
        self.kinds = {word.kind for word in words}
        end = max((at + 1 for at, word in enumerate(words) if word.kind in _JOINTS), default=0)
        start = end
        while start and (words[start - 1].kind in _JOINTS or words[start - 1].kind == Kind.ADVERB):
            start -= 1
        self.before, self.rest = words[:start], words[end:]
        self.joint = {word.kind for word in words[start:end]} - {Kind.ADVERB}

    @functools.cached_property
    def predicate(self) -> list[Word]:
        """The verb and the prepositions that lead to the phrase: "parked next to"."""
        words = [word for word in self.rest if word.kind != Kind.ADVERB]
        start = len(words)
        while start and words[start - 1].kind == Kind.PREPOSITION:
            start -= 1
        if start and words[start - 1].kind in VERBS:
            start -= words[start - 1].text not in lexicon.SEEN
        return words[start:]

    @property
    def verb(self) -> str:
        """The plain form of the predicate's verb, or ""."""
        first = self.predicate[:1]
        return verb_of(first[0].text) if first and first[0].kind in VERBS else ""

    @property
    def has_verb(self) -> bool:
        """Whether it has a finite verb anywhere."""
        return Kind.VERB in self.kinds or Kind.BE in self.kinds

    @property
    def starts_with_verb(self) -> bool:
        """Whether the phrase before it is the subject of a finite verb."""
        kinds = (word.kind for word in self.words if word.kind not in (Kind.ADVERB, Kind.NEGATION))
        return next(kinds, None) in (Kind.VERB, Kind.BE, Kind.MODAL)

    @property
    def is_finite(self) -> bool:
        """Whether its `rest` has a verb that needs a subject. "to catch" doesn't."""
        after_to = False
        for word in self.rest:
            if word.kind in (Kind.VERB, Kind.BE) and not after_to:
                return True
            after_to |= word.text == "to"
        return False

    @property
    def is_infinitive(self) -> bool:
        """Whether its verb is only meant, and not done: "ready to catch"."""
        return bool(self.verb) and text(self.rest[: -len(self.predicate)][-1:]) == "to"

    @property
    def ends_inner_clause(self) -> bool:
        """Whether one clause's verb is followed by another's: "stand on is dotted with"."""
        verbs = [word for word in self.rest if word.kind in (Kind.VERB, Kind.BE)]
        return len(verbs) > 1 and self.rest[0].kind == Kind.VERB and not self.is_infinitive

    @property
    def is_bare(self) -> bool:
        """Whether it is only prepositions, with no verb and no joint."""
        return self.kinds <= {Kind.PREPOSITION, Kind.ADVERB}

    @property
    def is_list(self) -> bool:
        """Whether it is only "and" or a comma."""
        return bool(self.joint) and self.kinds <= {Kind.AND, Kind.COMMA, Kind.ADVERB}

    @property
    def is_of(self) -> bool:
        """Whether it is just "of"."""
        return text(self.words) == "of"

    @property
    def is_copula(self) -> bool:
        """Whether the phrase is what something is: "the dog is a poodle"."""
        kinds = [word.kind for word in self.rest if word.kind != Kind.ADVERB]
        return kinds[-1:] == [Kind.BE] and Kind.THERE not in self.joint

    @property
    def is_negated(self) -> bool:
        """Whether the phrase is denied: "with no", "is not wearing", "lacks"."""
        return self.verb == "lack" or any(word.kind == Kind.NEGATION for word in self.rest)

    @property
    def is_abstract(self) -> bool:
        """Whether the phrase needn't be in the picture: "a sign for", "looks like"."""
        last = text(self.predicate[-1:])
        return last in lexicon.ABSTRACT_PREPOSITIONS and self.verb not in ("wait", "reach")

    @property
    def is_guess(self) -> bool:
        """Whether the phrase is only imagined: "perhaps waiting for", "as if", "would"."""
        return any(word.text in lexicon.GUESSES for word in self.rest)

    @property
    def adjectives(self) -> list[str]:
        """What it says that its subject is: "is old and red"."""
        found, is_after_be = [], False
        for word, following in zip(self.words, [*self.words[1:], None], strict=False):
            is_last = not following or following.kind in (Kind.AND, Kind.COMMA)
            if word.kind == Kind.ADJECTIVE or (word.kind == Kind.PARTICIPLE and is_last):
                found += [word.text] * is_after_be
            elif word.kind not in (Kind.ADVERB, Kind.AND, Kind.COMMA):
                is_after_be = word.kind == Kind.BE
        return [word for word in found if word not in lexicon.SEEN]
