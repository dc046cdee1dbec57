"""Who does what to whom: a sentence's relations, read phrase by phrase from the left.

Each construction is a method of `Sentence`, with an example.
"""

from collections.abc import Iterator, Sequence

from wsgg.parsing import lexicon, wording
from wsgg.parsing.attachment import Statement, is_about_subject
from wsgg.parsing.links import Link
from wsgg.parsing.phrases import Phrase
from wsgg.parsing.references import Group, Things, agrees, has_animate
from wsgg.parsing.wording import Edge
from wsgg.parsing.words import Kind, Word, text

_LONGEST_LIST = 20  # Each of one list is related to each of another.


class Sentence:
    """Reads one sentence. The `things` of earlier ones are known to it, and it adds its own."""

    def __init__(self, phrases: Sequence[Phrase], things: Things, is_prose: bool) -> None:
        self._phrases, self._things, self._is_prose = phrases, things, is_prose
        self._statements: list[Statement] = []
        self._edges: list[Edge] = []
        self._owned: list[tuple[str, Group]] = []  # "his" and the like, and what is his
        self._subject: Group = []  # of the clause
        self._actor = self._subject  # of the last verb
        self._last = self._subject  # named last
        self._list: Group | None = None  # what a phrase after "and" would join
        self._genitive: Group = []  # "a lion" of "a statue of a lion"
        self._fronted: Group = []  # "the bench" of "the bench a man is sitting on"
        self._has_verb = self._is_comment = False
        self._is_opening = bool(phrases[0].link.predicate) and not phrases[0].link.is_finite

    def edges(self) -> Iterator[Edge]:
        """Its relations."""
        for at, phrase in enumerate(self._phrases):
            self._read(at, phrase)
            self._describe(phrase.after)
            self._stranded(phrase.after, at + 1 == len(self._phrases))
        for pronoun, group in self._owned:  # "On his head, a man wears a hat."
            self._edges += wording.owning(self._things.antecedent(pronoun, group), group)
        for subjects, predicate, objects in self._statements:
            for subject in subjects[:_LONGEST_LIST]:
                for target in objects[:_LONGEST_LIST]:
                    yield from wording.edges(subject, predicate, target, self._is_prose)
        yield from self._edges

    def _read(self, at: int, phrase: Phrase) -> None:
        link = phrase.link
        if self._is_comment and _comment_goes_on(link):
            return
        self._is_comment = False
        if self._is_opening and at and self._ends_opening(at):
            self._subject_after_opening(phrase)
        elif link.is_negated:
            self._denial(link)
        elif link.is_abstract and self._subject:
            self._list = None
        elif self._starts_comment(phrase):
            self._is_comment, self._list = True, None
        elif Kind.INCLUDING in link.joint:
            self._example(phrase)
        elif not (self._subject or self._is_opening):
            self._new_clause(phrase)
        elif link.is_of:
            self._of(phrase)
        elif link.predicate:
            self._object(phrase)
        elif link.is_copula:
            self._has_verb, self._list, self._last = True, None, self._subjects(phrase)
        elif link.is_list and self._joins_list(at):
            self._list_item(phrase)
        elif not link.words or link.words[-1].kind == Kind.RELATIVE:
            self._relative_clause(phrase)
        elif link.joint == {Kind.COMMA} and not phrase.after.starts_with_verb:
            self._aside(phrase)
        else:
            self._new_clause(phrase)
        self._has_verb |= link.has_verb and self._last is not self._subject

    def _new_clause(self, phrase: Phrase) -> None:
        """Also what the picture shows: "The image features a farmer"."""
        self._subject = self._actor = self._last = self._list = self._mention(phrase, [])
        self._fronted, self._genitive, self._has_verb = [], [], False
        self._things.note_subject(self._subject)

    def _ends_opening(self, at: int) -> bool:
        link = self._phrases[at].link
        end = self._list_end(at) if link.is_list else None  # among trees, bushes and rocks, a deer
        is_listed = end and (Kind.AND in link.joint or Kind.COMMA in end.after.kinds)
        if is_listed or Kind.RELATIVE in link.joint:
            return False
        return not link.predicate or (link.is_finite and link.predicate[-1].kind == Kind.VERB)

    def _subject_after_opening(self, phrase: Phrase) -> None:
        """As in "next to the van, a dog sits", and "above the stove hangs a pan"."""
        self._is_opening = False
        if phrase.link.is_negated:
            self._list = None
            return
        opened = [thing for each in self._statements for thing in each.objects]
        self._subject += self._mention(phrase, opened)
        if any(thing.noun in lexicon.PEOPLE for thing in self._subject):
            self._statements = [each for each in self._statements if not _is_no_place(each)]
        self._actor = self._last = self._list = self._subject
        self._things.note_subject(self._subject)

    def _denial(self, link: Link) -> None:
        """As in "a road with no cars or buses": what isn't there is no entity."""
        self._list = None
        if link.is_finite and Kind.RELATIVE not in link.joint:
            self._actor = self._subject

    def _starts_comment(self, phrase: Phrase) -> bool:
        """Whether the writer's thoughts begin: ", adding a sense of warmth", "as if to"."""
        link = phrase.link
        if link.is_guess:
            return bool(self._subject)
        if link.verb in lexicon.DOING_OR_COMMENTING:  # a girl making a cake; a wall made of brick
            is_deed = has_animate(self._subject) and Kind.COMMA not in link.joint
            is_passive = Kind.PARTICIPLE in link.kinds and len(link.predicate) > 1
            return not (is_passive or (is_deed and phrase.is_thing))
        is_figure = text(link.predicate[:2]) in lexicon.STANDING_OUT
        is_intent = self._is_prose and link.is_infinitive
        return link.verb in lexicon.COMMENTING or is_figure or is_intent

    def _example(self, phrase: Phrase) -> None:
        """As in "tools, including a hammer, lie on a bench": so does the hammer."""
        if not self._subject and not self._is_opening:
            self._new_clause(phrase)
        elif self._list is not None:
            self._list += self._mention(phrase, [])

    def _of(self, phrase: Phrase) -> None:
        """As in "the tail of a dog", "a bowl of soup". What follows is still about the first."""
        if self._list is not None and self._last is self._list:
            first = (self._genitive or self._last)[-1:]
            self._genitive = self._mention(phrase, first)
            is_bare = not (phrase.determiner or phrase.is_pronoun)
            predicate = [Word("of" if is_bare else "of the", Kind.PREPOSITION)]
            self._statements.append(Statement(first, predicate, self._genitive))

    def _object(self, phrase: Phrase) -> None:
        """As in "is riding a horse" and "on a hill"."""
        link, subjects = phrase.link, self._subjects(phrase)
        objects, predicate = self._mention(phrase, subjects), link.predicate
        if link.verb or link.has_verb:
            self._actor = subjects
        # In "a table with a vase on it", or "on top", the second relation replaces the first.
        is_place = phrase.noun in lexicon.PLACES and not (phrase.is_thing or self._is_prose)
        if (is_place or phrase.head.text in ("it", "them")) and self._is_held(subjects):
            objects = list(self._statements.pop().subjects)
            predicate = [*predicate, *[Word(f"{phrase.noun} of", Kind.PREPOSITION)] * is_place]
        self._statements.append(Statement(subjects, predicate, objects))
        self._list, self._genitive, self._last = objects, [], objects or subjects

    def _is_held(self, group: Group) -> bool:
        latest = self._statements[-1:]
        return bool(group) and any(each.is_possession and each.objects is group for each in latest)

    def _subjects(self, phrase: Phrase) -> Group:
        """Whom a link's verb or preposition is said of."""
        link, latest = phrase.link, self._statements[-1] if self._statements else None
        if link.ends_inner_clause:  # the field they stand on is dotted with
            return self._subject
        if Kind.RELATIVE in link.kinds:  # a dog that lies on
            return self._last[-1:]
        if link.has_verb and self._fronted:  # the bench that a man has put near
            self._fronted = []
            return self._actor
        if link.is_finite or (link.has_verb and link.before):
            is_second_verb = link.joint == {Kind.AND} and not link.before and self._has_verb
            return self._actor if is_second_verb else self._subject
        if link.joint & {Kind.AND, Kind.WHILE} and not link.before:  # and holding; and near
            return self._actor if link.verb or not latest else latest.subjects
        if Kind.COMMA in link.joint:  # on a hill, dotted with; but: on a hill, holding
            describes = text(link.predicate[:1]) in lexicon.DESCRIBING and not link.before
            return self._last if describes else self._subject
        if link.is_bare and has_animate(self._genitive) and phrase.noun in lexicon.GARMENTS:
            return self._genitive  # the tie of a man in a suit
        if link.is_bare and latest and self._last and latest.objects is self._last:
            return latest.subjects if is_about_subject(latest, phrase) else self._last
        if text(link.words) == "with":  # a black dog and a white dog with spots
            return self._last[-1:]
        if link.kinds & {Kind.GERUND, Kind.VERB} or link.verb in ("seat", "dress"):
            if self._is_held(self._last) and self._last[0].noun in lexicon.LIMBS:
                return self._last  # a bird with its feet touching
            groups = self._genitive, self._last, self._actor, self._subject
            return next(filter(has_animate, groups), self._last)  # a man in a hat riding
        return self._last

    def _joins_list(self, at: int) -> bool:
        """Whether a phrase after "and" or a comma is one more of a list, and no new subject."""
        phrase, end = self._phrases[at], self._list_end(at)
        is_second = len(self._list or []) == 1 and phrase.link.joint == {Kind.COMMA, Kind.AND}
        if not end or (is_second and phrase.determiner) or "but" in text(phrase.link.words):
            return False
        if self._list is self._subject:
            return not self._has_verb
        if self._is_opening:
            return True
        if end.after.starts_with_verb and self._has_verb:
            return False
        latest = self._statements[-1].predicate if self._statements else []
        is_parallel = bool(latest) and text(phrase.after.words) == text(latest)
        is_peer = phrase.is_animate and has_animate(self._subject) and not has_animate(self._last)
        return not (is_parallel or is_peer or phrase.is_pronoun)

    def _list_end(self, at: int) -> Phrase | None:
        """The phrase after the "and" of "a cup, a fork and a knife", if a list goes on here."""
        for phrase in self._phrases[at : at + _LONGEST_LIST]:
            if Kind.AND in phrase.link.joint and phrase.link.is_list:
                return phrase
            if not (phrase.link.is_list or phrase.link.is_of):
                break
        return None

    def _list_item(self, phrase: Phrase) -> None:
        """As in "a fork and a knife"; "a bowl of apples and pears"."""
        if self._genitive and not phrase.determiner:
            self._genitive += self._mention(phrase, [])
        elif self._list is not None:
            self._list += self._mention(phrase, self._list)
            self._last, self._genitive = self._list or self._last, []

    def _relative_clause(self, phrase: Phrase) -> None:
        """As in "the bench that a man is sitting on", and "the field in which it stands"."""
        self._fronted, self._genitive = self._last, []
        self._actor = self._last = self._list = self._mention(phrase, self._fronted)
        if phrase.link.words[:1] and phrase.link.words[0].kind == Kind.PREPOSITION:
            self._statements.append(Statement(self._actor, phrase.link.words[:-1], self._fronted))
            self._fronted = []

    def _aside(self, phrase: Phrase) -> None:
        """As in "a dog, its tail wagging, sits on": the clause keeps its subject."""
        self._has_verb |= phrase.link.has_verb
        self._list, self._genitive = self._mention(phrase, []), []
        self._actor = self._last = self._list

    def _describe(self, after: Link) -> None:
        """As in "the car is red"; "a car that is old and red"."""
        if Kind.BE in after.kinds and not (self._is_comment or self._is_opening):
            is_relative = after.words[0].kind == Kind.RELATIVE or Kind.RELATIVE in after.joint
            for thing in self._last[-1:] if is_relative else self._subject[:_LONGEST_LIST]:
                thing.describe(after.adjectives)

    def _stranded(self, after: Link, is_end: bool) -> None:
        """A last verb or preposition, whose object came before it."""
        if not (is_end and after.predicate) or after.is_negated or self._is_comment:
            return
        if self._fronted and Kind.BE in after.kinds:  # "the bench a man is sitting on"
            self._statements.append(Statement(self._actor, after.predicate, self._fronted))
        elif text(after.words) == "on" and self._is_held(self._last):  # "a man with a hat on"
            held = self._statements.pop()
            self._statements.append(held._replace(predicate=[Word("wearing", Kind.GERUND)]))
        elif text(after.words) == "inside" and self._statements:  # "a box with a cat inside"
            self._statements.append(
                Statement(self._last, after.words, self._statements[-1].subjects)
            )

    def _mention(self, phrase: Phrase, others: Group) -> Group:
        """What a phrase stands for. Notes whose that is, and what its adjectives say."""
        owners = self._mention(phrase.owner, []) if phrase.owner else []
        pronoun = phrase.determiner if phrase.words[0].kind == Kind.POSSESSIVE else ""
        group = self._things.meant_by(phrase, others)
        if phrase.is_thing and not phrase.is_pronoun:
            self._edges += [(owner, "has", thing) for owner in owners for thing in group]
            self._edges += wording.in_adjectives(group[0], phrase.attributes, self._things)
            if pronoun and (owners := self._owners(pronoun, phrase, group)):
                self._edges += wording.owning(owners, group)
            elif pronoun:
                self._owned.append((pronoun, list(group)))
        return group

    def _owners(self, pronoun: str, phrase: Phrase, owned: Group) -> Group:
        """Whose "its" or "their" is. In "a park with trees, their leaves green", the nearest's."""
        is_aside = phrase.link.is_list and Kind.COMMA in phrase.link.joint
        is_of_a_body = phrase.noun in lexicon.ANIMAL_PARTS | lexicon.GARMENTS
        suits_last = bool(self._last) and is_of_a_body == has_animate(self._last)
        if is_aside and suits_last and agrees(pronoun, self._last):
            return list(self._last)
        return self._things.antecedent(pronoun, owned)


def _is_no_place(statement: Statement) -> bool:
    """Whether it opens as "in her hands, she holds a cup". On a lap, a person may well be."""
    return any(thing.noun in ("hand", "head", "foot", "wrist") for thing in statement.objects)


def _comment_goes_on(link: Link) -> bool:
    """A comment runs to the next comma, or to the next verb that isn't its own."""
    if Kind.RELATIVE in link.joint:
        return True
    return not (link.is_finite or link.joint & {Kind.COMMA, Kind.WHILE})
