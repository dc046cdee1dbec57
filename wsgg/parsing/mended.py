"""A backend of sng_parser that reads more of a caption's relations. docs/captions.md says which."""

from typing import Any

import sng_parser
from sng_parser.backends.backend import ParserBackend

from wsgg.parsing import cleaning, language, phrases, words
from wsgg.parsing.clauses import Sentence
from wsgg.parsing.references import Things
from wsgg.parsing.repairs import Repairer

UNUSED = ("parser", "attribute_ruler", "lemmatizer", "ner", "senter")  # It needs only the tagger.
_PROSE, _PROSE_WORDS = 3, 50  # the sentences and words from which on it is a long description


class MendedBackend(ParserBackend):
    """Our rules, behind the interface that sng_parser gives its backends."""

    __identifier__ = "mended"

    def __init__(self, model: str | None = None) -> None:
        self.nlp = language.load_english(language.chosen(model), UNUSED)
        self._repair = Repairer(self.nlp.vocab)

    def parse(self, sentence: str) -> dict[str, list[dict[str, Any]]]:
        """A caption's entities and relations, in sng_parser's layout."""
        return self.parse_tagged(self.nlp(cleaning.clean(sentence)))

    def parse_tagged(self, doc: Any) -> dict[str, list[dict[str, Any]]]:
        """The same for a clean caption that `nlp` has tagged, which it does faster in batches."""
        self._repair(read := words.read(doc))
        things, sentences = Things(), list(phrases.sentences(read))
        is_prose = len(sentences) >= _PROSE and len(read) > _PROSE_WORDS
        edges = [edge for own in sentences for edge in Sentence(own, things, is_prose).edges()]
        numbers = {thing: number for number, thing in enumerate(things.all)}
        return {
            "entities": [
                {
                    "head": thing.name,
                    "modifiers": [{"dep": "amod", "span": word} for word in thing.attributes],
                }
                for thing in things.all
            ],
            "relations": [
                {"subject": numbers[subject], "relation": predicate, "object": numbers[target]}
                for subject, predicate, target in dict.fromkeys(edges)
                if subject is not target
            ],
        }


sng_parser.Parser.register_backend(MendedBackend)
