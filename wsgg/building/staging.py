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

from wsgg import progress
from wsgg.errors import UserError
from wsgg.sources.image import Dropped, Image

_SCHEMA = """
PRAGMA journal_mode = OFF;
PRAGMA synchronous = OFF;
CREATE TABLE images (
  position INTEGER PRIMARY KEY, name, folder, file, split, whole, path, annotated, draw,
  UNIQUE (name, folder), UNIQUE (path));
CREATE INDEX files ON images (file);
CREATE INDEX splits ON images (split, position);
CREATE TABLE parts (position, data);
CREATE INDEX owners ON parts (position);
CREATE TABLE dropped (reason, place, UNIQUE (reason, place));
"""
_VALIDATION_SHARE, _VALIDATION_MOST = 0.1, 1000


class Staging:
    def __init__(self, path: pathlib.Path) -> None:
        self.path, is_new = path, not path.exists()
        self._db = sqlite3.connect(path)
        if is_new:
            self._db.executescript(_SCHEMA)
        self.has_captions = False

    def close(self) -> None:
        self._db.commit()
        self._db.close()

    def add(self, images: Iterable[Image | Dropped]) -> None:
        for image in progress.counted(images, unit="entries read"):
            if isinstance(image, Dropped):
                self._drop(image)
                continue
            key = _name(image), str(image.features or "")
            self._db.execute("INSERT OR IGNORE INTO images (name, folder) VALUES (?, ?)", key)
            query = "SELECT position, whole FROM images WHERE name = ? AND folder = ?"
            position, whole = self._db.execute(query, key).fetchone()
            if not image.is_part:
                if whole:
                    raise UserError(f"{image.where}: repeats the id {image.id!r}, of {whole}")
                self._set(position, whole=_text(image.where))
            self._add_part(position, image)

    def add_captions(self, images: Iterable[Image | Dropped]) -> bool:
        """Gives captions to the images that are there, by id or file name. False if to none."""
        any_found = False
        for image in progress.counted(images, unit="captions read"):
            if isinstance(image, Dropped) or not (image.captions or image.graphs):
                continue
            query = "SELECT position FROM images WHERE name = ?1 OR file = ?1 ORDER BY name != ?1"
            if found := self._db.execute(query, [_name(image)]).fetchone():
                graphs = image.graphs if image.is_part else ()  # those of `wsgg.parse`
                text = Image(image.id, image.where, captions=image.captions, graphs=graphs)
                self._add_part(found[0], text._replace(is_part=True))
                any_found = True
            else:
                self._drop(Dropped(image.where, "captions of an image that isn't used"))
        return any_found

    def usable(self) -> Iterator[tuple[int, Image]]:
        """Before they are settled: those with something to train on, and those of other splits."""
        (count,) = self._db.execute("SELECT count(*) FROM images").fetchone()
        for position in progress.counted(range(1, count + 1), count, "images checked"):
            image = self._image(position)
            if image.split in ("", "train") and not (image.captions or image.graphs):
                self._drop(Dropped(image.where, "no captions, objects or relations to train on"))
            else:
                yield position, image

    def settle(self, find: Callable[[Image], pathlib.Path | Dropped]) -> None:
        """Gives each image its features and its split, and drops those that can't be used."""
        for position, image in self.usable():
            if isinstance(path := find(image), Dropped):
                self._drop(path)
                continue
            try:
                self._set(
                    position,
                    path=str(path.absolute()),
                    split=image.split or "train",
                    annotated=image.annotations is not None,
                    draw=hashlib.sha256(_name(image).encode()).digest()[:8],
                )
            except sqlite3.IntegrityError:
                raise UserError(f"{image.where}: {path} is another image's features too") from None

    def set_validation_aside(self, count: int | None) -> int:
        """If there is none. The choice depends on the ids alone, and prefers annotated images."""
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
        query = "SELECT split, count(*) FROM images WHERE split NOT NULL GROUP BY split"
        return collections.Counter(dict(self._db.execute(query)))

    def images(self, split: str, span: range) -> Iterator[tuple[int, Image, pathlib.Path]]:
        """Each with its position among all images, from 0, and its feature file."""
        query = "SELECT position, path FROM images WHERE split = ? ORDER BY 1 LIMIT ? OFFSET ?"
        for position, path in self._db.execute(query, [split, len(span), span.start]):
            yield position - 1, self._image(position), pathlib.Path(path)

    def dropped(self) -> Iterator[Dropped]:
        return map(
            Dropped._make, self._db.execute("SELECT place, reason FROM dropped ORDER BY rowid")
        )

    def _add_part(self, position: int, image: Image) -> None:
        self.has_captions |= any(image.captions)
        if image.file:
            self._set(position, file=_text(image.file))
        self._db.execute("INSERT INTO parts VALUES (?, ?)", [position, pickle.dumps(image)])

    def _image(self, position: int) -> Image:
        """Its parts joined. `is_part` then says that its graphs are of captions."""
        rows = self._db.execute("SELECT data FROM parts WHERE position = ?", [position])
        parts = [pickle.loads(data) for (data,) in rows]
        splits = {part.split: part for part in parts if part.split}
        if len(splits) > 1:
            first, second, *_ = splits.values()
            raise UserError(
                f"{second.where}: puts the image {second.id!r} in {second.split}, "
                f"but {first.where} puts it in {first.split}"
            )
        parsed = [graph for part in parts if part.is_part for graph in part.graphs]
        return parts[0]._replace(
            split="".join(splits),
            file=next((part.file for part in parts if part.file), ""),
            captions=[caption for part in parts for caption in part.captions if caption.strip()],
            graphs=parsed or [graph for part in parts for graph in part.graphs],
            annotations=next((part.annotations for part in parts if part.annotations), None),
            is_part=bool(parsed),
        )

    def _set(self, position: int, **values: object) -> None:
        columns = ", ".join(f"{name} = ?" for name in values)
        update = f"UPDATE images SET {columns} WHERE position = ?"
        self._db.execute(update, [*values.values(), position])

    def _drop(self, dropped: Dropped) -> None:
        self._db.execute(
            "INSERT OR IGNORE INTO dropped VALUES (?, ?)", [dropped.reason, _text(dropped.where)]
        )


def _name(image: Image) -> str:
    return _text(str(image.id))


def _text(text: str) -> str:
    """JSON can hold half of a surrogate pair, and SQLite can't."""
    return text.encode(errors="backslashreplace").decode()
