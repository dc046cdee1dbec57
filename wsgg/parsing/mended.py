"""A backend of sng_parser that reads more of a caption's relations. docs/captions.md says which."""

from typing import Any

import sng_parser
from sng_parser.backends.backend import ParserBackend

from wsgg.parsing import language, phrases, relations, words


class MendedBackend(ParserBackend):
    """Our rules, behind the interface that sng_parser gives its backends."""

    __identifier__ = "mended"

    def __init__(self, model: str | None = None) -> None:
        self.nlp = language.load(language.chosen(model))

    def parse(self, sentence: str) -> dict[str, list[dict[str, Any]]]:
        """A caption's entities and relations, in sng_parser's layout."""
        reading = relations.Reading(*phrases.split(words.read(self.nlp(sentence))))
        numbers = {phrase: number for number, phrase in enumerate(reading.entities)}
        return {
            "entities": [
                {
                    "head": phrase.name,
                    "modifiers": [{"dep": "amod", "span": word} for word in phrase.attributes],
                }
                for phrase in reading.entities
            ],
            "relations": [
                {"subject": numbers[subject], "relation": predicate, "object": numbers[target]}
                for subject, predicate, target in dict.fromkeys(reading.edges)
                if subject in numbers and target in numbers and subject is not target
            ],
        }


sng_parser.Parser.register_backend(MendedBackend)
