"""Finding and loading spaCy's models."""

import os
import pathlib
from collections.abc import Sequence
from typing import Any

from wsgg.utils.errors import UserError

DEFAULT = "en_core_web_sm"


def chosen(model: str | None) -> str:
    """The model to parse with: the given one, else $WSGG_SPACY_MODEL, else the default."""
    return model or os.environ.get("WSGG_SPACY_MODEL") or DEFAULT


def load(
    model: str, exclude: Sequence[str] = (), flag: str = "--spacy_model or WSGG_SPACY_MODEL"
) -> Any:
    """Loads a model by name or folder, without the `exclude`d parts. Messages point to `flag`."""
    import spacy

    folder = pathlib.Path(model).expanduser()
    # A model's package keeps the model itself one folder down.
    inside = [*folder.glob("config.cfg"), *folder.glob("*/config.cfg")]
    try:
        return spacy.load(inside[0].parent if inside else model, exclude=exclude)
    except OSError as error:
        name = model if model.isidentifier() else DEFAULT
        raise UserError(
            f"spaCy's model {model!r} can't be loaded. Get it with `python -m spacy download "
            f"{name}`, or name a model's folder in {flag}"
        ) from error


def load_english(model: str, exclude: Sequence[str]) -> Any:
    """As `load`, for a model that is to read captions."""
    nlp = load(model, exclude)
    if nlp.lang != "en" or {"tagger", "parser"} - {*nlp.pipe_names, *exclude}:
        raise UserError(f"spaCy's model {model!r} isn't an English one with a tagger and a parser")
    return nlp
