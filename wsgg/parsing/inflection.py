"""One word for one thing: "dogs" is "dog", and "catches" and "caught" are "catching"."""

import functools
from collections.abc import Iterable

from wsgg.data import prepositions
from wsgg.data.scene_graphs import TextGraph, join_node, normalize, split_node
from wsgg.parsing import lexicon

_cached = functools.lru_cache(maxsize=2**16)


@_cached
def singular(name: str) -> str:
    """A name for one of its kind: "tennis rackets" gives "tennis racket", but "jeans" stays."""
    import lemminflect  # Late: it imports spaCy.

    *before, noun = normalize(name).split() or [""]
    if noun in lexicon.SINGULARS:
        noun = lexicon.SINGULARS[noun]
    elif noun and noun not in lexicon.ONLY_PLURAL:
        known = lemminflect.getAllLemmas(noun, "NOUN").get("NOUN")
        if known or (noun.endswith("s") and noun[-2:] not in ("ss", "us", "is", "s")):
            noun = (known or lemminflect.getAllLemmasOOV(noun, "NOUN")["NOUN"])[0]
    return " ".join([*before, noun])


@_cached
def natural(predicate: str) -> str:
    """One form for all inflections of a predicate: "sits on the top of", "sitting on top of"."""
    import lemminflect

    words = [word for word in normalize(predicate).split() if word not in ("a", "an", "the")]
    while len(words) > 1 and words[0] in lexicon.BE:
        words.pop(0)
    first, *rest = words or [""]
    if not first or first in prepositions.ALL | lexicon.PREPOSITION_STARTS | lexicon.PLACES:
        return " ".join(words)
    known = lemminflect.getAllLemmas(first, "VERB")
    if not (known or first.endswith("ing")):
        return " ".join(words)
    verb = (known or lemminflect.getAllLemmasOOV(first, "VERB"))["VERB"][0]
    if rest:
        verb = {"lay": "lie", "seat": "sit"}.get(verb, verb)
    form = "VBZ" if verb in ("have", "be") else "VBN" if rest and verb in lexicon.STATES else "VBG"
    return " ".join([lemminflect.getInflection(verb, form)[0], *rest])


@_cached
def gerund(verb: str) -> str:
    """A plain verb's form in -ing."""
    import lemminflect

    return lemminflect.getInflection(verb, "VBG")[0]


class Inflections:
    """Respells a parsed graph's words, so that a model learns each thing and each action once.

    A word becomes the first of the `targets` that differs from it only by inflection. With `tidy`,
    any other takes its natural form, and those that say nothing ("something", "to") are dropped.
    """

    def __init__(self, targets: Iterable[str] = (), tidy: bool = False) -> None:
        self._tidy, self._known = tidy, dict.fromkeys(map(normalize, targets))
        self._names = {singular(word): word for word in reversed(self._known)}
        self._predicates = {natural(word): word for word in reversed(self._known)}

    def apply(self, graph: TextGraph) -> TextGraph:
        """The graph in those words."""
        nodes, places = list[str](), dict[int, int]()
        for place, (name, attributes) in enumerate(map(split_node, graph.nodes)):
            if name := self.name(name):
                places[place] = len(nodes)
                nodes.append(join_node(name, attributes))
        edges = ((s, self.predicate(predicate), o) for s, predicate, o in graph.edges)
        kept = [(places[s], p, places[o]) for s, p, o in edges if p and {s, o} <= places.keys()]
        return TextGraph(nodes, kept)

    def name(self, word: str) -> str:
        """An entity's name respelled, or "" if it is dropped."""
        form = singular(word)
        return self._respelled(word, form, self._names, form in lexicon.NO_THINGS)

    def predicate(self, word: str) -> str:
        """A predicate respelled, or "" if it is dropped."""
        form = natural(word)
        return self._respelled(word, form, self._predicates, form in lexicon.NO_RELATIONS)

    def _respelled(self, word: str, form: str, targets: dict[str, str], is_empty: bool) -> str:
        if normalize(word) in self._known:
            return word
        if form in targets:
            return targets[form]
        return word if not self._tidy else "" if is_empty else form
