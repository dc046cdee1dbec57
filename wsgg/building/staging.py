"""The images of a build, in an SQLite file.

Rows of one image can be anywhere in a source, and splits need every id. On disk, neither takes
memory, and every fault of the annotations is found before the slow work starts.
"""

import collections
import hashlib
import pathlib
import pickle
import sqlite3
from collections.abc import Callable, Iterable, Iterator

from wsgg.data import names
from wsgg.data.names import Key
from wsgg.sources.image import Dropped, Image, check_same, joined
from wsgg.utils import progress
from wsgg.utils.errors import UserError

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE images (
  position INTEGER PRIMARY KEY, name, folder, source, whole, split, path, annotated, draw,
  UNIQUE (name, folder), UNIQUE (path));
CREATE INDEX splits ON images (split, position);
CREATE TABLE parts (position, data);
CREATE INDEX owners ON parts (position);
CREATE TABLE captions (data);
CREATE TABLE dropped (reason, place, UNIQUE (reason, place));
"""
_VALIDATION_SHARE, _VALIDATION_MOST = 0.1, 1000


class Staging:
    """Collects the sources' rows, joins them into images, and gives each a split.

    Call `add`, `add_captions`, `settle` and `set_validation_aside` in that order, then `images`.
    """

    def __init__(self, path: pathlib.Path) -> None:
        self.path, is_new = path, not path.exists()
        self._db = sqlite3.connect(path)
        if is_new:
            self._db.executescript(_SCHEMA)
        self.has_captions = False

    def close(self) -> None:
        """Saves what was added, and closes the file."""
        self._db.commit()
        self._db.close()

    def add(self, images: Iterable[Image | Dropped], source: int) -> None:
        """Stores a source's rows. Those with one id are one image. `source` numbers the file."""
        for image in progress.counted(images, unit="entries read"):
            if isinstance(image, Dropped):
                self._drop(image)
                continue
            key = _bytes(image.key.id), _bytes(str(image.features or ""))
            insert = "INSERT OR IGNORE INTO images (name, folder, source) VALUES (?, ?, ?)"
            self._db.execute(insert, [*key, source])
            query = "SELECT position, whole FROM images WHERE name = ? AND folder = ?"
            position, whole = self._db.execute(query, key).fetchone()
            if not image.is_part:
                if whole:
                    raise UserError(
                        f"{image.where}: repeats the id {image.id!r}, of {_text(whole)}"
                    )
                self._set(position, whole=_bytes(image.where))
            self._add_part(position, image)

    def add_captions(self, images: Iterable[Image | Dropped]) -> bool:
        """Adds captions, splits and files to the stored images. False if none got a caption."""
        rows: dict[Key, str] = {}
        for image in progress.counted(images, unit="captions read"):
            if isinstance(image, Dropped):
                self._drop(image)
            else:
                rows.setdefault(image.key, image.where)
                self._db.execute("INSERT INTO captions VALUES (?)", [pickle.dumps(image)])
        known = {image.key: (position, image.where) for position, image in self._all()}
        paired = names.pair({key: where for key, (_, where) in known.items()}, rows)
        any_found = False
        for (data,) in self._db.execute("SELECT data FROM captions"):
            row: Image = pickle.loads(data)
            graphs = row.graphs if row.is_part else ()  # those of `wsgg.parse`
            if image_key := paired.get(row.key):
                part = Image(image_key.id, row.where, row.split, row.file, row.captions, graphs)
                self._add_part(known[image_key][0], part._replace(is_part=True))
                any_found |= bool(row.captions or graphs)
            elif row.captions or graphs:
                self._drop(Dropped(row.where, "captions of an image that no annotation file has"))
        return any_found

    def add_earlier(self, images: Iterable[Image], source: int) -> dict[str, Image]:
        """Adds the images of the folder that is extended, after all others.

        One that is given again only lends what the new rows lack. Returns those by their new names.
        """
        given = {image.key.name: (position, image) for position, image in self._all()}
        known, again = names.Names(given), {}
        for old in images:
            if not (name := known.find(old.key.name, old.where)):
                self.add([old], source)
                continue
            position, new = given[name]
            lent = old._replace(id=new.id, file="", features=None, split=new.split or old.split)
            if new.captions or new.graphs:
                lent = lent._replace(captions=(), graphs=())
            self._add_part(position, lent._replace(is_part=not lent.graphs))
            again[name] = old
        return again

    def usable(self) -> Iterator[tuple[int, Image]]:
        """Each image with its position. A training image with nothing to learn from is dropped."""
        for position, image in self._all():
            if image.split in ("", "train") and not (image.captions or image.graphs or image.boxed):
                self._drop(Dropped(image.where, "no captions, objects or relations to train on"))
            else:
                yield position, image

    def settle(self, find: Callable[[Image], pathlib.Path | Dropped]) -> None:
        """Gives each image its features and its split, and drops those that can't be used."""
        for position, image in self.usable():
            if isinstance(path := find(image), Dropped):
                self._drop(path)
                continue
            own = _bytes(str(path.absolute()))
            query = "SELECT position FROM images WHERE path = ?"
            if earlier := self._db.execute(query, [own]).fetchone():
                image, position = self._merge(earlier[0], position, path), earlier[0]
            self._set(
                position,
                path=own,
                split=image.split or "train",
                annotated=-1 if image.boxed else image.annotations is not None,
                draw=hashlib.sha256(_bytes(image.key.id)).digest()[:8],
            )

    def set_validation_aside(self, count: int | None) -> int:
        """Moves training images to validation, if that has none, and returns how many.

        The choice depends on the ids alone, and prefers images with boxed triples to measure,
        and without any to learn from.
        """
        sizes = self.sizes()
        if count is None:
            count = min(max(1, int(sizes["train"] * _VALIDATION_SHARE)), _VALIDATION_MOST)
            count = min(count, sizes["train"] - 1)
        if sizes["val"] or count <= 0:
            return 0
        chosen = "SELECT position FROM images WHERE split = 'train' ORDER BY annotated DESC, draw"
        update = f"UPDATE images SET split = 'val' WHERE position IN ({chosen} LIMIT ?)"
        return self._db.execute(update, [count]).rowcount

    def sizes(self) -> collections.Counter[str]:
        """The number of settled images in each split."""
        query = "SELECT split, count(*) FROM images WHERE split NOT NULL GROUP BY split"
        return collections.Counter(dict(self._db.execute(query)))

    def images(self, split: str, span: range) -> Iterator[tuple[int, Image, pathlib.Path]]:
        """A stretch of a split's images, each with its position among all and its feature file."""
        query = "SELECT position, path FROM images WHERE split = ? ORDER BY 1 LIMIT ? OFFSET ?"
        for position, path in self._db.execute(query, [split, len(span), span.start]):
            yield position - 1, self._image(position), pathlib.Path(_text(path))

    def dropped(self) -> Iterator[Dropped]:
        """The entries that were left out, in order."""
        rows = self._db.execute("SELECT place, reason FROM dropped ORDER BY rowid")
        return (Dropped(_text(place), reason) for place, reason in rows)

    def _all(self) -> Iterator[tuple[int, Image]]:
        (count,) = self._db.execute("SELECT count(*) FROM images").fetchone()
        for position in progress.counted(range(1, count + 1), count, "images checked"):
            if parts := self._parts(position):  # One that was merged into another has none.
                yield position, joined(parts)

    def _merge(self, kept: int, other: int, features: pathlib.Path) -> Image:
        """Makes one image of two that name one photo in different ways, as p0 and P0.JPG do."""
        first, second = self._image(kept), self._image(other)
        query = "SELECT count(whole), count(DISTINCT source) FROM images WHERE position IN (?, ?)"
        wholes, sources = self._db.execute(query, [kept, other]).fetchone()
        # In one file, a.jpg and old/a.jpg are two photos, even if only one of them is there.
        is_spelt_alike = sources > 1 or names.are_spellings(first.key.name, second.key.name)
        check_same(first, second, features, may_be_one=wholes < 2 and is_spelt_alike)
        self._db.execute("UPDATE parts SET position = ? WHERE position = ?", [kept, other])
        return self._image(kept)

    def _add_part(self, position: int, image: Image) -> None:
        self.has_captions |= any(image.captions)
        self._db.execute("INSERT INTO parts VALUES (?, ?)", [position, pickle.dumps(image)])

    def _image(self, position: int) -> Image:
        return joined(self._parts(position))

    def _parts(self, position: int) -> list[Image]:
        rows = self._db.execute("SELECT data FROM parts WHERE position = ?", [position])
        return [pickle.loads(data) for (data,) in rows]

    def _set(self, position: int, **values: object) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        update = f"UPDATE images SET {columns} WHERE position = ?"
        self._db.execute(update, [*values.values(), position])

    def _drop(self, dropped: Dropped) -> None:
        row = [dropped.reason, _bytes(dropped.where)]
        self._db.execute("INSERT OR IGNORE INTO dropped VALUES (?, ?)", row)


def _bytes(text: str) -> bytes:
    """A file's name needn't be UTF-8, and SQLite's text must."""
    return text.encode(errors="surrogatepass")


def _text(data: bytes) -> str:
    return data.decode(errors="surrogatepass")
