"""Photos inside WebDataset's tars and Parquet files, read in place.

Such a photo's path goes on through its archive, as in shards/00000.tar/000001.jpg. In a Parquet
file it is named by its row, from 0.
"""

import functools
import pathlib
import tarfile
import threading
from typing import Any

_SUFFIXES = (".tar", ".parquet")
_BINARY_PHOTOS = ("image", "jpg", "png", "webp")
_lock = threading.Lock()


def is_archive(name: str) -> bool:
    """Whether a file is named as one."""
    return name.lower().endswith(_SUFFIXES)


def holder(path: pathlib.Path) -> pathlib.Path:
    """The archive that a path goes through, or else the path itself."""
    return next((each for each in path.parents if is_archive(each.name) and each.is_file()), path)


def members(archive: pathlib.Path) -> list[str]:
    """The files in a tar, or a photo for each row of a Parquet file that has photos."""
    if archive.suffix.lower() == ".tar":
        return list(_tar_index(*_version(archive)))
    column, file = photo_column(archive), open_parquet(archive)
    return [row_name(row) for row in range(file.metadata.num_rows)] if column else []


def row_name(row: int) -> str:
    """The name of a row's photo, whatever its format is."""
    return f"{row}.jpg"


def read(path: pathlib.Path) -> bytes:
    """The bytes of a file, in an archive or not."""
    if (archive := holder(path)) == path:
        return path.read_bytes()
    if archive.suffix.lower() == ".tar":
        start, size = _tar_index(*_version(archive))[path.relative_to(archive).as_posix()]
        with archive.open("rb") as file:
            file.seek(start)
            return file.read(size)
    with _lock:  # Several threads would each load the same group of rows.
        return _row(archive, int(path.stem))


def open_parquet(path: pathlib.Path) -> Any:
    """A Parquet file, of which only the layout has been read."""
    from pyarrow import parquet

    return parquet.ParquetFile(path)


def photo_column(path: pathlib.Path) -> str | None:
    """Hugging Face keeps a photo as {bytes, path}, and img2dataset as bytes."""
    for field in open_parquet(path).schema_arrow:
        kind = str(field.type)
        if "bytes: binary" in kind or (kind.endswith("binary") and field.name in _BINARY_PHOTOS):
            return field.name
    return None


def _version(archive: pathlib.Path) -> tuple[pathlib.Path, int]:
    return archive.absolute(), archive.stat().st_mtime_ns


@functools.lru_cache(maxsize=8)
def _tar_index(archive: pathlib.Path, _: int) -> dict[str, tuple[int, int]]:
    """Where each file's bytes are."""
    with tarfile.open(archive, "r:") as tar:
        entries = [(pathlib.PurePosixPath(each.name), each) for each in tar if each.isfile()]
    return {
        str(path).lstrip("/"): (entry.offset_data, entry.size)
        for path, entry in entries
        if not any(part.startswith((".", "__MACOSX")) for part in path.parts)  # ".." too
    }


def _row(archive: pathlib.Path, row: int) -> bytes:
    for group, size in enumerate(_group_sizes(*_version(archive))):
        if row < size:
            value = _group(*_version(archive), group)[row].as_py()
            if data := value["bytes"] if isinstance(value, dict) else value:
                return data
            break
        row -= size
    raise ValueError("its row holds no photo")


@functools.lru_cache(maxsize=2)
def _group_sizes(archive: pathlib.Path, _: int) -> list[int]:
    layout = open_parquet(archive).metadata
    return [layout.row_group(group).num_rows for group in range(layout.num_row_groups)]


@functools.lru_cache(maxsize=2)
def _group(archive: pathlib.Path, _: int, group: int) -> Any:
    return open_parquet(archive).read_row_group(group, [photo_column(archive)]).column(0)
