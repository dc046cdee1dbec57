"""A caption's words, each with a letter for its kind, so that grammar reads as patterns.

a  a, an, one           n  noun               v  finite or plain verb    p  preposition
d  other determiner     s  plural noun        g  verb in -ing            r  adverb
o  his, her, their      G  noun in -ing       e  past participle         x  negation
1  number               j  adjective          b  form of "be"            w  that, which, who
i  pronoun              '  possessive 's      &  and, or, a comma        c  while, as
.  end of a sentence
"""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from wsgg.data import prepositions
from wsgg.parsing import lexicon


class Word(NamedTuple):
    """A word of a caption. Its `kind` is one of the letters above."""

    text: str
    kind: str
    token: Any  # spaCy's, for the dependency tree


_TAGS = {
    tag: kind
    for kind, tags in {
        "d": "DT PDT",
        "o": "PRP$",
        "1": "CD",
        "i": "PRP",
        "n": "NN NNP FW",
        "s": "NNS NNPS",
        "j": "JJ JJR JJS",
        "'": "POS",
        "v": "VB VBP VBZ",
        "g": "VBG",
        "e": "VBN VBD",
        "p": "IN TO RP",
        "r": "RB RBR RBS",
        "w": "WDT WP",
        "&": "CC ,",
        "c": "WRB EX",
        ".": ". :",
    }.items()
    for tag in tags.split()
}
_CLOSED = {
    word: kind
    for kind, words in [
        ("a", lexicon.SINGULAR_DETERMINERS),
        ("d", lexicon.QUANTIFIERS),
        ("n", lexicon.PEOPLE_PRONOUNS),
        ("b", lexicon.BE),
        ("p", prepositions.MISTAGGED),
        ("x", lexicon.NEGATIONS),
        ("c", lexicon.SUBORDINATORS),
    ]
    for word in words
}
_PAIRS = {("each", "other"): "i", ("one", "another"): "i", ("close", "up"): "n"}

# Taggers learn from whole sentences, and captions are fragments. In each pattern, the words in
# the group are of the given kind, whatever they were tagged as.
_REPAIRS = [
    (re.compile(pattern), kind)
    for pattern, kind in [
        (r"[ado'][j1]*(p)(?=[nsG])", "j"),  # an outside table
        (r"[ado']j*(v)", "n"),  # a sink
        (r"[ado]j*(j)(?=g[pado])", "n"),  # a lizard resting on
        (r"[ado'1]j*(g)(?![jensG&])", "G"),  # a crossing
        (r"[ns]([Gs])(?=[ado])", "v"),  # a man rides the horse
        (r"br*(G)", "g"),  # is skiing
        (r"aj*n+(s)(?=[pr])", "v"),  # a dog stands on: no plural follows "a"
        (r"(?:^|[ado'1jp])r*([ge]+)(?=(?:&?[je])*[nsG])", "j"),  # a parked car
        (r"[vg&](e)(?=j*[nsG])", "j"),  # wearing striped socks
        (r"(?:^|[ado'p])[jn]*(ne)(?=j*[nsG])", "j"),  # a snow covered field
        (r"[ado]j*(j)(?=[pvbg.])", "n"),  # an orange on
        (r"^j*([vjrg])(?=[pb])", "n"),  # sink in a kitchen
        (r"pj*([vj])(?=[.p])", "n"),  # next to creek
        (r"[ado'][jn]*n(v)(?=\.)", "n"),  # a dirt mound
        (r"g(v)", "n"),  # holding remote
        (r"[nsG]b(?:j&)?(n)(?=[.&])", "j"),  # the car is silver
    ]
]


def read(tokens: Iterable[Any]) -> list[Word]:
    """Words from spaCy's tokens, with the tags corrected that it gets wrong in captions."""
    words = _words(tokens)
    kinds = "".join(word.kind for word in words)
    for pattern, kind in _REPAIRS:
        for match in pattern.finditer(kinds):
            kinds = kinds[: match.start(1)] + kind * len(match[1]) + kinds[match.end(1) :]
    return [word._replace(kind=kind) for word, kind in zip(words, kinds, strict=True)]


def _words(tokens: Iterable[Any]) -> list[Word]:
    """Joins the tokens that are one word, and leaves out symbols."""
    words: list[Word] = []
    for token in tokens:
        text = token.text
        last = words[-1] if words else Word("", ".", None)
        kind = _kind(token, last.kind, words)
        attached = bool(words) and last.token.i == token.i - 1 and not last.token.whitespace_
        if attached and last.kind not in "&." and (text == "-" or last.text.endswith("-")):
            # "t-shirt" is a noun, and "snow-covered" an adjective.
            words[-1] = Word(last.text + text, kind if kind in ("n", "s") else "j", token)
        elif kind == "p" and last.text in lexicon.PREPOSITION_STARTS and text != "up":
            words[-1:] = [last._replace(kind="p"), Word(text, "p", token)]
        elif pair := _PAIRS.get((last.text, text)):
            words[-1] = Word(f"{last.text}-{text}", pair, token)
        elif kind and (kind in "&.'" or any(map(str.isalnum, text))):
            words.append(Word(text, kind, token))
    return words


def _kind(token: Any, last: str, before: list[Word]) -> str | None:
    text, kind = token.text, _TAGS.get(token.tag_)
    if kind == "'":
        return kind
    if text in _CLOSED:
        return _CLOSED[text]
    if text in lexicon.RELATIVES and last in "nsG&":
        return "w"
    if text in lexicon.NOUNS_IN_ING and (kind != "g" or last in "adoj"):
        return "G"
    if kind == "n" and re.search("[aeiouy].*ing$", text):
        in_compound = token.i + 1 < len(token.doc) and token.nbor().tag_.startswith("N")
        return "g" if last in "ns" or (last == "j" and not in_compound) else "G"
    if kind == "r" and last in "adojn" and not (text.endswith("ly") or text in lexicon.ADVERBS):
        return "n"  # a fire hydrant
    if token.tag_ in ("VB", "VBP") and last == "n":  # a teddy bear: the verb would end in -s
        return kind if any(word.kind in "&sv" for word in before) else "n"
    return kind
