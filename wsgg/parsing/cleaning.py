"""A caption without what web pages and editors leave in it."""

import html
import re
import unicodedata

from wsgg.utils.text import without_debris

_STOCK = (
    r"(royalty[- ]free|stock|free|premium)( \w+)? (photo(graph)?|image|picture|footage|video|vector"
    r"|illustration)s?\b|royalty[- ]free|all rights reserved|free download|click (here )?to [a-z ]+"
    r"|getty images|shutterstock|istock(photo)?|alamy|dreamstime|unsplash|pexels|freepik|pinterest"
)
# Each is replaced by what follows it. Quoted words are a sign's, and say nothing of the scene.
_DEBRIS = {
    "markup": (r"</?[a-z][^<>]{0,200}>|[*`]{1,3}(?!`)", " "),
    "a web address": (r"(\b(see|visit|via|at|from) )?\b(https?://|www\.)\S+", " . "),
    "a site or a mailbox": (r"(?<![\w.@-])[\w.@-]{1,60}\.(com|org|net|co\.uk)\b\S*", " . "),
    "a camera's file name": (r"\b(img|dsc[nf]?|pxl|image)[_-]?\d[\w-]*(\.\w{3,4})?", " . "),
    "a file's suffix": (r"\.(jpe?g|png|gif|webp|heic)\b", " . "),
    "hashtags at the end": (r"(?<!\w)[#@]\w+(?=\s*([#@.!]|$))", " "),
    "a hashtag's mark": (r"[#@_]", " "),
    "a credit": (r"(\b(photo|image|picture)( credits?:?| by| courtesy)|©|\bcredit:)[^.|]*", " . "),
    "keywords and a number": (r"\b(image|photo) of \w+, \w+ - \d+", " "),
    "a stock library's words": (rf"\b({_STOCK})\b", " "),
    "a remark in brackets": (r"\([^()]{0,200}\)|\[[^\[\]]{0,200}\]", " "),
    "quoted words": (r"\"[^\"]{0,80}?([.,]?)\"|(?<!\w)'(?!s\b)[^']{1,60}?([.,]?)'(?!\w)", r"\1\2"),
    "a missing space": (r"(?<=[a-z]{2})([.!?;:])(?=[a-z]+\b(?!\.))|(,)(?=[a-z])", r"\1\2 "),
    "a bar or a bullet": (r"[|•]|(?<!\S)[-\u2013]+(?!\S)", " ; "),
    "a dash": (r"\u2014|--", " , "),
    "an ampersand": (r"\s*&\s*", " and "),
    "short for with": (r"\bw/(?!o)", "with "),
    "a possessive that lost its mark": (r"(?<=[a-z]) s\b(?![-.])", "'s"),
    "it's for its": (r"\b(with|on|in|of|from) it's\b", r"\1 its"),
    "a dropped of": (r"\b(in front|on top) (?=(a|an|the)\b)", r"\1 of "),
    "a dropped to": (r"(?<!the )\bnext (?=(a|an|the)\b)", "next to "),
    "a space too few": (r"\b(in)(front)\b|\b(on)(top)\b", r"\1\3 \2\4"),
    "alongside in two": (r"\balong side\b", "alongside"),
    "symbols and emoji": (r"[^\w\s.,;:!?'/-]", " "),
}
_PATTERNS = [(re.compile(pattern), new) for pattern, new in _DEBRIS.values()]
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d", "''\"\"")


def clean(caption: str) -> str:
    """In lower case and with a full stop, which is how the tagger does best on fragments."""
    text = unicodedata.normalize("NFKC", html.unescape(html.unescape(without_debris(caption))))
    text = " ".join(re.sub(r"\n\s*\n", " . ", text).lower().translate(_QUOTES).split())
    for pattern, new in _PATTERNS:
        text = pattern.sub(new, text)
    return " ".join(text.split()).strip(" .;:") + "."
