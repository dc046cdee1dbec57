"""Telling English captions from others, of which the parser would make nonsense."""

import functools
import re
from collections.abc import Sequence
from typing import Any

from wsgg.data.scene_graphs import TextGraph
from wsgg.parsing import cleaning
from wsgg.parsing.words import uses
from wsgg.utils.errors import UserError

SAMPLE = 200  # captions, which are enough to `check`
_ODDS = 20  # by which another language must be likelier
_ONLY_ENGLISH = re.compile(r"\b(the|and|with|from|his|their|near|next|behind|on|of|at)\b")


class NotEnglish(TextGraph):
    """The empty graph of a caption in another language."""


def is_foreign(caption: str) -> bool:
    """Whether a caption clearly isn't English.

    A few words tell little, so only a caption with many that the dictionary lacks is judged.
    """
    # Strange words are often only a web address or the like, which cleaning removes.
    if not (_has_strange_words(caption.lower()) and _has_strange_words(cleaning.clean(caption))):
        return False
    chances = dict(_identifier().rank(cleaning.clean(caption)))
    return max(chances.values()) > _ODDS * chances["en"]


def check(captions: Sequence[str], graphs: Sequence[TextGraph]) -> None:
    """Refuses captions of which most aren't English, as the rest are then likely not either."""
    given = [(text, graph) for text, graph in zip(captions, graphs, strict=True) if text.strip()]
    foreign = [text for text, graph in given if isinstance(graph, NotEnglish)]
    if 2 * len(foreign) > len(given):
        raise UserError(
            f"only English captions can be parsed, and {len(foreign)} of the first {len(given)} "
            f"aren't, such as {foreign[0][:60]!r}; translate them first"
        )


def _has_strange_words(text: str) -> bool:
    words = re.findall(r"[^\W\d_]+", text)
    unknown = [word for word in words if not _is_known(word)]
    is_many = len(unknown) > 1 or not "".join(unknown).isascii()
    return is_many and 3 * len(unknown) >= len(words) > 8 * len(_ONLY_ENGLISH.findall(text))


@functools.lru_cache(maxsize=2**16)
def _is_known(word: str) -> bool:
    from spacy.lang.en import STOP_WORDS

    return word in STOP_WORDS or bool(uses(word))


@functools.cache
def _identifier() -> Any:
    from py3langid import langid

    return langid.LanguageIdentifier.from_model_file(langid.MODEL_FILE, norm_probs=True)
