"""Users' words, cleaned as they are read and made safe for the files that they are written into."""

import re


def as_unicode(value: object) -> str:
    """As text that can be encoded. A byte of a file's name that isn't UTF-8 gets an escape."""
    return str(value).encode(errors="backslashreplace").decode()


def as_printable(value: object) -> str:
    """The same without control characters, which XML refuses and a terminal obeys."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ufffe\uffff]", " ", as_unicode(value))


def without_debris(text: str) -> str:
    """Without what terminals and fixed-width exports leave in a text: colour codes and NULs."""
    return re.sub(r"\x1b\[[\d;]*[mK]|\x00", "", text)


def as_cell(value: object) -> object:
    """With a quote before a text that a spreadsheet would take for a formula."""
    is_formula = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if is_formula else value
