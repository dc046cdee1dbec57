"""A query's sentence as a small graph, which may have blanks."""

import itertools
import re
from collections.abc import Collection

from wsgg.data.scene_graphs import TextGraph, normalize, split_node
from wsgg.parsing import inflection, lexicon
from wsgg.parsing.english import NotEnglish
from wsgg.parsing.parser import Parser
from wsgg.searching.likeness import BLANK
from wsgg.utils import limits
from wsgg.utils.errors import UserError

_STAND_IN = "gadget"  # The parser takes it for a thing.
_QUESTIONS = [
    (r"^(photos?|pictures?|images?) (of|with) |^(show|find)( me)? |\?+$", ""),
    (r"^what (?:is|are) ((?:the|a|an) .*)", r"\1 what"),  # what is the man holding
    (r"^who\b", "a person"),
    (r"\b(what|something|anything)\b|(?<!\S)[?_*]+(?!\S)", f"a {_STAND_IN}"),
]


def read(
    text: str, names: Collection[str], predicates: Collection[str], spacy_model: str | None
) -> TextGraph:
    """`names` and `predicates` are the graphs', in their natural forms."""
    if len(text) > limits.CAPTION:
        raise UserError(f"the query has over {limits.CAPTION} characters")
    sentence = re.sub(r"(?<!\S)\?$", "what", normalize(text))
    for pattern, new in _QUESTIONS:
        sentence = re.sub(pattern, new, sentence)
    graph = _in_known_words(sentence, {*names, _STAND_IN}, predicates)
    (graph,) = [graph] if graph else Parser(spacy_model).parse([sentence])
    if isinstance(graph, NotEnglish):
        raise UserError(f"only English queries can be read, and {text[:60]!r} isn't")
    if not graph.nodes:
        raise UserError(f"the query {text[:60]!r} names nothing that a photo could show")
    if len(graph.nodes) > limits.QUERY_NODES or len(graph.edges) > limits.QUERY_NODES:
        raise UserError(f"a query may have up to {limits.QUERY_NODES} things and as many relations")
    return graph._replace(
        nodes=[BLANK if split_node(n)[0] == _STAND_IN else n for n in graph.nodes]
    )


def _in_known_words(
    sentence: str, names: Collection[str], predicates: Collection[str]
) -> TextGraph | None:
    """One name or one triple in the graphs' own words needs no grammar, and may have none."""
    skipped = lexicon.BE | {"a", "an", "the"}
    words = [word for word in sentence.rstrip(".").split() if word not in skipped]
    if inflection.singular(" ".join(words)) in names:
        return TextGraph([" ".join(words)])
    for start, end in itertools.combinations(range(1, min(len(words), 10)), 2):
        s, predicate, o = (" ".join(words[a:b]) for a, b in ((0, start), (start, end), (end, None)))
        are_names = inflection.singular(s) in names and inflection.singular(o) in names
        if are_names and inflection.natural(predicate) in predicates:
            return TextGraph([s, o], [(0, predicate, 1)])
    return None
