"""Maps words to those of a target vocabulary that differ only by inflection."""

import functools
from collections.abc import Sequence

from wsgg.data.scene_graphs import TextGraph, join_node, normalize, split_node
from wsgg.parsing import language


class Inflections:
    """Changes "dogs" to the target "dog", and "sits on" to "sitting on". The first fit wins."""

    def __init__(self, targets: Sequence[str], model: str) -> None:
        self._nlp = language.load(model, ["tok2vec", "tagger", "parser", "ner", "senter"])
        self._targets = list(dict.fromkeys(map(normalize, targets)))
        self._known = set(self._targets)
        self._places: dict[tuple[str, str], int] = {}
        for place, target in enumerate(self._targets):
            for role in "NOUN", "VERB":
                for form in self._forms(target, role):
                    self._places.setdefault((form, role), place)
        self._match = functools.lru_cache(maxsize=2**16)(self._find)

    def apply(self, graph: TextGraph) -> TextGraph:
        """The graph with its names and predicates changed to the targets that they fit."""
        nodes = map(split_node, graph.nodes)
        return TextGraph(
            [join_node(self._match(name, "NOUN"), attributes) for name, attributes in nodes],
            [(s, self._match(predicate, "VERB"), o) for s, predicate, o in graph.edges],
        )

    def _find(self, phrase: str, role: str) -> str:
        if not phrase or normalize(phrase) in self._known:
            return phrase
        forms = [(form, role) for form in self._forms(normalize(phrase), role)]
        places = [self._places[form] for form in forms if form in self._places]
        return self._targets[min(places)] if places else phrase

    def _forms(self, phrase: str, role: str) -> list[str]:
        """The phrase, and its possible lemmas. A noun inflects last, and a predicate first."""
        from spacy.tokens import Doc

        words = phrase.split()
        at = len(words) - 1 if role == "NOUN" else 0
        token = Doc(self._nlp.vocab, [words[at]], pos=[role])[0]
        lemmas = self._nlp.get_pipe("lemmatizer").lemmatize(token)
        return [phrase, *(" ".join([*words[:at], lemma, *words[at + 1 :]]) for lemma in lemmas)]
