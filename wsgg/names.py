"""Finding a photo, or its features, by the name that an annotation file has for it."""

import re
import unicodedata
from collections.abc import Iterable

from wsgg.errors import UserError

PHOTO_SUFFIX = re.compile(r"(?i)\.(jpe?g|jfif|png|webp|gif|bmp|tiff?|avif|hei[cf])$")


class Names:
    """Paths in a folder. A name may lack folders or a suffix, or have folders above them."""

    def __init__(self, paths: Iterable[str]) -> None:
        self._paths: dict[str, list[str]] = {}
        for path in paths:
            self._paths.setdefault(_stem(_parts(path)[-1]), []).append(path)

    def find(self, name: str, where: str) -> str | None:
        parts = _parts(name)
        scores = {
            path: _agreement(parts, name, path) for path in self._paths.get(_stem(parts[-1]), ())
        }
        best = [path for path, score in scores.items() if score and score == max(scores.values())]
        if len(best) > 1:
            raise UserError(
                f"{where}: {name!r} could be {best[0]} or {best[1]}; give its whole path"
            )
        return best[0] if best else None


def _agreement(parts: list[str], name: str, path: str) -> tuple:
    """Empty if they have different folders or different suffixes."""
    own = _parts(path)
    folders = list(zip(parts[-2::-1], own[-2::-1], strict=False))
    has_suffixes = PHOTO_SUFFIX.search(parts[-1]) and PHOTO_SUFFIX.search(own[-1])
    if any(a != b for a, b in folders) or (has_suffixes and parts[-1] != own[-1]):
        return ()
    return name == path, len(folders), len(own) <= len(parts)


def _parts(path: str) -> list[str]:
    """macOS spells accents in its own way, and Windows has backslashes and ignores case."""
    return re.split(r"[/\\]", unicodedata.normalize("NFC", path).casefold())


def _stem(name: str) -> str:
    stem = PHOTO_SUFFIX.sub("", name)
    return stem.lstrip("0") if stem.isdecimal() else stem  # COCO pads its ids.
