"""Which photo a row is about: the one rule that every command follows.

A row names its photo by its file or, without one, by its id. A name fits a path if they agree as
far as both go: either may lack leading folders or the suffix, and letter case doesn't count. The
closest fit wins. A tie, or an id and a file that point to different images, is an error.
"""

import collections
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping
from typing import NamedTuple

from wsgg.utils.errors import UserError

PHOTO_SUFFIX = re.compile(r"(?i)\.(jpe?g|jfif|png|webp|gif|bmp|tiff?|avif|hei[cf])$")
Copies = Callable[[str, str], bool]  # whether two paths hold the same photo
_Folders = tuple[str, ...]


class Key(NamedTuple):
    """What a row says of its image. A row with only a file has that as its id too."""

    id: str
    file: str = ""

    @property
    def name(self) -> str:
        """What its photo is looked for by: its file, or else its id."""
        return self.file or self.id

    @property
    def has_own_id(self) -> bool:
        """Whether its id is more than a photo's name."""
        return self.id != self.file and not PHOTO_SUFFIX.search(self.id)


class Names:
    """Paths, to be found by name. A search takes no longer if many share a base name."""

    def __init__(self, paths: Iterable[str], are_copies: Copies | None = None) -> None:
        """A tie between paths is an error, unless `are_copies` says that they are one photo."""
        self._are_copies = are_copies
        self._by_stem: dict[str, list[str]] = {}
        for path in paths:
            self._by_stem.setdefault(_stem(_parts(path)[1]), []).append(path)
        self._namesakes: dict[str, _Namesakes] = {}
        self._ties: dict[str, str] = {}

    def find(self, name: str, where: str) -> str | None:
        """The path that `name` fits best. `where` is for the message about a tie."""
        if name in self._ties:
            return self._ties[name]
        first, *others = self.closest(name) or [""]
        for other in others:
            if not (self._are_copies and self._are_copies(first, other)):
                raise UserError(
                    f"{where}: {name!r} could be {first} or {other}; give its whole path"
                )
        if others:
            self._ties[name] = first
        return first or None

    def closest(self, name: str) -> list[str]:
        """All the paths that `name` fits best."""
        stem = _stem(_parts(name)[1])
        paths = self._by_stem.get(stem, [])
        if len(paths) < 2:
            return [path for path in paths if fits(name, path)]
        if stem not in self._namesakes:
            self._namesakes[stem] = _Namesakes(paths)
        return self._namesakes[stem].closest(name)


class _Namesakes:
    """Paths that share a base name, but for its suffix, indexed by their last folders."""

    def __init__(self, paths: list[str]) -> None:
        self._exact = set(paths)
        # By some last folders and whether those are all of them; then by base name.
        self._index: dict[tuple[_Folders, bool], dict[str, list[str]]] = {}
        for path in paths:
            folders, base = _parts(path)
            for start in range(len(folders) + 1):
                bases = self._index.setdefault((folders[start:], start == 0), {})
                bases.setdefault(base, []).append(path)

    def closest(self, name: str) -> list[str]:
        """The paths with the same folders as `name`; else with more; else with the most of them."""
        if name in self._exact:
            return [name]
        folders, base = _parts(name)
        fewer = [(folders[start:], True) for start in range(1, len(folders) + 1)]
        for key in (folders, True), (folders, False), *fewer:
            bases = self._index.get(key, {})
            if PHOTO_SUFFIX.search(base) and base in bases:
                return bases[base]
            if found := [path for own in bases if _same_base(base, own) for path in bases[own]]:
                return found
        return []


def is_photo_name(text: str) -> bool:
    """Whether a table's cell names a photo. Flickr8k's "name.jpg#0" does too."""
    return bool(PHOTO_SUFFIX.search(re.sub(r"#\d+$", "", text.strip(' "'))))


def fits(first: str, second: str) -> bool:
    """Whether two names can be of one photo, as a.jpg and photos/A can."""
    (folders, base), (other_folders, other_base) = _parts(first), _parts(second)
    shared = zip(reversed(folders), reversed(other_folders), strict=False)
    return _same_base(base, other_base) and all(a == b for a, b in shared)


def are_spellings(first: str, second: str) -> bool:
    """Whether two names differ only in letter case, slashes or having a suffix."""
    return fits(first, second) and _parts(first)[0] == _parts(second)[0]


def may_fall_back(readings: Iterable[tuple[str, str | None, str | None]], advice: str) -> bool:
    """Whether a row that finds nothing by its id may be looked up by name, or the reverse.

    `readings` has each row's place, what the usual way finds, and what the other does. If the ways
    disagree on a row, as they can for photos called 1.jpg and 2.jpg, only the usual one is allowed.
    If the other also finds more rows, it is unclear which is right, and that is an error.
    """
    clash, lead = "", 0
    for where, usual, other in readings:
        lead += bool(usual) - bool(other)
        if usual and other and usual != other:
            clash = clash or f"{where}: could be about {usual} or {other}; {advice}"
    if clash and lead < 0:
        raise UserError(clash)
    return not clash


def pair(
    images: Mapping[Key, str], rows: Mapping[Key, str], are_copies: Copies | None = None
) -> dict[Key, Key]:
    """Finds the image that each row is about. Both mappings give places, for messages.

    If rows about different photos fit one image, as a.jpg and old/a.jpg do, the closest gets it.
    `are_copies` is asked about the names of two such rows.
    """
    known, claims = _Images(images), collections.defaultdict(list)
    bare = {row: where for row, where in rows.items() if not row.file}
    ids_may_be_names = may_fall_back(
        ((where, *known.readings(row)) for row, where in bare.items()), "give its file too"
    )
    for row, where in rows.items():
        if row.file:
            image = known.with_file(row, where)
        elif not (image := known.by_id.get(row.id)) and ids_may_be_names:
            image = known.named(row.id, where)
        if image:
            claims[image].append(row)

    paired: dict[Key, Key] = {}
    for image, own in claims.items():
        named = dict.fromkeys(row.name for row in own if fits(row.name, image.name))
        closest = next(iter(named), "")
        if not all(are_spellings(name, closest) for name in named):
            closest = Names(named, are_copies).find(image.name, images[image]) or ""
        paired |= {r: image for r in own if r.name not in named or are_spellings(r.name, closest)}
    return paired


class _Images:
    """The images that rows can be about, by id and by name."""

    def __init__(self, places: Mapping[Key, str]) -> None:
        self._places = places
        self.by_id = {key.id: key for key in places}
        self._by_name = collections.defaultdict(list)
        for key in places:
            self._by_name[key.name].append(key)
        self._names = Names(self._by_name)

    def named(self, name: str, where: str) -> Key | None:
        if not (found := self._names.find(name, where)):
            return None
        first, *others = self._by_name[found]
        if others:
            raise UserError(f"{where}: {name!r} could be the id {first.id!r} or {others[0].id!r}")
        return first

    def readings(self, row: Key) -> tuple[str | None, str | None]:
        """The names of the images that a row's id finds, as an id and as a name."""
        with_id = self.by_id.get(row.id)
        if with_id and fits(row.id, with_id.name):
            return with_id.name, with_id.name
        return with_id and with_id.name, next(iter(self._names.closest(row.id)), None)

    def with_file(self, row: Key, where: str) -> Key | None:
        with_id = self.by_id.get(row.id)
        if with_id and row.has_own_id and fits(row.file, with_id.file):
            return with_id
        with_name = self.named(row.file, where)
        if with_name and row.has_own_id and with_name.has_own_id and not with_name.file:
            return with_id  # 7.jpg needn't be the image 7, if the row gives it another id.
        if not with_id or with_id == with_name:
            return with_name
        if with_id.file and row.has_own_id:
            other = f"{self._places[with_id]} gives that id to {with_id.file!r}"
        elif with_name:
            other = f"{self._places[with_name]} gives that file to the id {with_name.id!r}"
        else:
            return with_id
        raise UserError(f"{where}: its id {row.id!r} and its file {row.file!r} disagree: {other}")


def _parts(path: str) -> tuple[_Folders, str]:
    """A path's folders and base name, spelt alike whatever its case, accents and slashes."""
    *folders, base = unicodedata.normalize("NFC", path).casefold().replace("\\", "/").split("/")
    return tuple(folder for folder in folders if folder not in ("", ".", "..")), base


def _stem(base: str) -> str:
    stem = PHOTO_SUFFIX.sub("", base)
    return (stem.lstrip("0") or "0") if stem.isdecimal() else stem  # COCO pads its ids.


def _same_base(first: str, second: str) -> bool:
    if PHOTO_SUFFIX.search(first) and PHOTO_SUFFIX.search(second):
        return first == second
    return _stem(first) == _stem(second)
