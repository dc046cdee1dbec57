"""Parquet files and JSON objects as the rows of a table, whose rules then find their columns."""

import functools
import itertools
import json
import pathlib
from collections.abc import Callable, Iterator
from typing import Any

from wsgg.data import archives, graph_lines
from wsgg.data.spreadsheets import Row
from wsgg.sources import json_files
from wsgg.sources.tables import RowReader
from wsgg.utils.errors import UserError

PHOTO_KEYS = frozenset(["image", "file_name", "filename", "filepath", "image_path"])
_SAMPLE = 100  # entries, whose keys are the columns


def is_row(keys: set[str]) -> bool:
    """Whether a JSON object with these keys is a table's row, and not a line of our own."""
    if keys & {"objects", "relations", "caption_index"} or {"id", "file"} <= keys:
        return False
    has_text = bool(keys & {"text", "title", "description"}) and not keys & {"caption", "captions"}
    return has_text or bool(keys & PHOTO_KEYS) or "id" not in keys


def json_entries(path: pathlib.Path, is_lines: bool) -> RowReader:
    """The entries of a JSON list, or of JSON Lines."""

    def entries() -> Iterator[Any]:
        return (e for e, _ in graph_lines.unchecked(path)) if is_lines else json_files.items(path)

    return RowReader(str(path), "", functools.partial(_rows, path, entries))


def parquet(path: pathlib.Path) -> RowReader:
    """Its rows. If it holds their photos, they are named as `archives` names them."""

    def entries() -> Iterator[dict[str, Any]]:
        try:
            file, photos = archives.open_parquet(path), archives.photo_column(path)
            names = [field.name for field in file.schema_arrow if "binary" not in str(field.type)]
            batches = file.iter_batches(1024, columns=names)
            for row, entry in enumerate(e for batch in batches for e in batch.to_pylist()):
                yield _with_photo(entry, f"{path.name}/{archives.row_name(row)}" if photos else "")
        except (OSError, ValueError) as error:
            raise UserError(f"{path}: isn't a whole Parquet file: {error}") from error

    return RowReader(str(path), "", functools.partial(_rows, path, entries))


def _with_photo(entry: dict[str, Any], photo: str) -> dict[str, Any]:
    """img2dataset names a photo by its row's key, and keeps the rows whose download failed."""
    if entry.get("status", "success") != "success" and "key" in entry:
        return {}
    if photo := photo or entry.get("key", ""):
        return {k: v for k, v in entry.items() if k not in {*PHOTO_KEYS, "file", "path"}} | {
            "file": photo
        }
    return entry


def _rows(path: pathlib.Path, entries: Callable[[], Iterator[Any]]) -> Iterator[Row]:
    """A header as row 0, and then the entries from 1."""
    sample = [entry for entry in itertools.islice(entries(), _SAMPLE) if isinstance(entry, dict)]
    keys = list(dict.fromkeys(key for entry in sample for key in entry))
    yield Row(0, keys)
    for number, entry in enumerate(entries(), 1):
        if not isinstance(entry, dict):
            raise UserError(f"{path}: row {number}: isn't a JSON object")
        if entry:
            yield Row(number, [_cell(entry.get(key)) for key in keys])


def _cell(value: Any) -> str:
    if isinstance(value, list):
        return json.dumps([each for each in value if each is not None], default=str)
    return "" if value is None else str(value)
