"""Relations between a caption's noun phrases.

The words before a phrase give the predicate. Their kinds give the subject, with the dependency
tree where grammar leaves a choice.
"""

import re

from wsgg.parsing import lexicon, wording
from wsgg.parsing.phrases import Phrase, kinds, text
from wsgg.parsing.words import Word

Group = list[Phrase]  # phrases joined by "and"
_PREDICATE = re.compile(r"(?:[vge]r*)?[pr]*$")
_POSSESSION = lexicon.HAVE | {"with"}


class Reading:
    """Finds a caption's `entities` and `edges`, phrase by phrase from left to right.

    An adjective after "is" or "are" is added to its phrase's attributes.
    """

    def __init__(self, phrases: list[Phrase], tail: list[Word]) -> None:
        self.entities: list[Phrase] = []
        self.edges: list[wording.Edge] = []
        self._subject: Group = []  # of the clause
        self._has_verb = False  # whether the clause has had its finite verb
        self._actor: Group = []  # the last verb's subject
        self._last: Group = []
        # The relation that `_last` is the object of. One more object after "and" shares it.
        self._related: Group = []
        self._predicate: list[Word] = []
        self._fronted: Group = []  # "the shirt" in "the shirt that a man is wearing"

        owner = None
        for phrase, after in zip(phrases, [p.link for p in phrases[1:]] + [tail], strict=False):
            if owner:
                self.edges.append((owner, "has", phrase))
                phrase.link, owner = owner.link, None
            if phrase.head.kind != "i" and not kinds(phrase.link).endswith("x"):
                self.entities.append(phrase)
            if kinds(after) == "'" and after is not tail:
                owner = phrase
            else:
                self._describe(phrase.link)
                self._read(phrase, kinds(after))
                self._possess(phrase)
        self._describe(tail)
        self._finish(tail)

    def _read(self, phrase: Phrase, after: str) -> None:
        link = kinds(phrase.link)
        start = next(_PREDICATE.finditer(link)).start()
        predicate = [word for word in phrase.link[start:] if word.kind != "r"]
        if not self._subject or "." in link:
            self._start_clause(phrase)
        elif "x" in link or text(predicate) in lexicon.ABSTRACT_PREPOSITIONS:
            self._related, self._last = [], self._referents(phrase, [])
        elif predicate:
            self._related, self._predicate = self._subjects(phrase, predicate), predicate
            self._has_verb |= "v" in link or "b" in link
            if predicate[0].kind != "p":
                self._actor = self._related
            self._last = self._relate(phrase)
        elif set(link) == {"&"} and not self._is_subject(phrase, after):
            # In place, as the group may be the clause's subject too.
            self._last += self._relate(phrase)
        elif link in ("", "w"):
            self._fronted = self._last
            self._actor = self._last = self._referents(phrase, [])
        else:
            self._start_clause(phrase)

    def _start_clause(self, phrase: Phrase) -> None:
        self._subject = self._actor = self._last = self._referents(phrase, [])
        self._related, self._predicate, self._fronted, self._has_verb = [], [], [], False

    def _is_subject(self, phrase: Phrase, after: str) -> bool:
        """Whether a phrase after "and" starts a clause, instead of joining the one before."""
        if self._last is self._subject:
            return self._has_verb
        if self._has_verb and re.match("r*[vb]", after):
            return True
        return phrase.is_animate and _animate(self._subject) and not _animate(self._last)

    def _subjects(self, target: Phrase, predicate: list[Word]) -> Group:
        link, noun = kinds(target.link), target.head.text
        if re.match("&?w", link) or text(predicate) == "of":  # a dog that lies on
            return self._last[-1:]
        if re.match("r*[&c]", link):  # and holding; while lying on; and near
            return self._actor if re.search("[vge]", link) else self._related or self._actor
        if "v" in link or "b" in link:
            fronted, self._fronted = self._fronted, []
            return self._actor if fronted else self._subject
        if target.head.kind == "i" and text(self._predicate) in _POSSESSION:  # with a vase on it
            return self._last
        if link == "p" and noun in lexicon.BODY_PARTS and text(predicate) != "with":
            return self._last  # holding a bat in his hand
        if not _animate(self._last) and ("g" in link or text(predicate) != "with"):
            for group in self._actor, self._subject:  # a man in a hat riding
                if _animate(group) and link[0] != "e":
                    return group
        return self._attachment(target.link[0])

    def _attachment(self, word: Word) -> Group:
        """Whom the tree gives a preposition or a participle to: a noun, or a verb's subject."""
        groups = [[phrase] for phrase in self.entities[:-1]] + [self._subject, self._last]
        heads = {phrase.head.token.i: group for group in groups for phrase in group}
        for token in word.token.ancestors:
            if token.i in heads:
                return heads[token.i]
            if token.tag_.startswith("V") and token.i < word.token.i:
                return self._actor
        return self._last

    def _relate(self, phrase: Phrase) -> Group:
        subjects = self._related
        objects = self._referents(phrase, subjects)
        if phrase.head.kind == "i":  # "a table with a vase on it" says once where the vase is.
            self.edges = [
                (s, predicate, o)
                for s, predicate, o in self.edges
                if not (predicate in _POSSESSION and s in objects and o in subjects)
            ]
        self.edges += [wording.edge(s, self._predicate, o) for s in subjects for o in objects]
        return objects

    def _referents(self, phrase: Phrase, others: Group) -> Group:
        """A pronoun stands for the clause's subject, or else for the last thing named."""
        if phrase.head.kind != "i":
            return [phrase]
        if phrase.head.text not in lexicon.PRONOUNS:
            return []
        personal = phrase.head.text not in ("it", "them", "they")
        fitting = [e for e in self.entities if e not in others and (e.is_animate or not personal)]
        if phrase.head.text == "it":
            fitting = [entity for entity in fitting if not entity.is_animate] or fitting
        return [entity for entity in self._subject if entity in fitting] or fitting[-1:]

    def _possess(self, phrase: Phrase) -> None:
        """Says whose "his hand" is."""
        if phrase.words[0].kind == "o" and phrase.head.text in lexicon.BODY_PARTS:
            owners = [entity for entity in self.entities[:-1] if entity.is_animate]
            self.edges += [(owner, "has", phrase) for owner in owners[:1]]

    def _describe(self, link: list[Word]) -> None:
        """The car is red; a car that is old and red."""
        if match := re.match(r"(&?w)?[br]*b((?:r*(?:j|e(?=[&.]))&*)+)", kinds(link)):
            adjectives = [word.text for word in link[slice(*match.span(2))] if word.kind in "je"]
            for phrase in self._last[-1:] if match[1] else self._subject:
                phrase.attributes += adjectives

    def _finish(self, tail: list[Word]) -> None:
        """A last verb or preposition has an object that came before it."""
        if match := re.fullmatch(r"b(gp?|e?p)\.*", kinds(tail)):  # the bench a man is sitting on
            subjects, objects = self._actor, self._fronted
        elif (match := re.fullmatch(r"(p)\.*", kinds(tail))) and tail[0].text == "inside":
            subjects, objects = self._last, self._related  # a box with a cat inside
        else:
            return
        predicate = tail[slice(*match.span(1))]
        self.edges += [wording.edge(s, predicate, o) for s in subjects for o in objects]


def _animate(group: Group) -> bool:
    return any(phrase.is_animate for phrase in group)
