"""Paths such as gs://bucket/model: on any file system that TensorFlow or etils.epath knows."""

import contextlib
import os
import pathlib
import posixpath
import re
import shutil
import tempfile
from collections.abc import Iterator
from typing import Any

from wsgg.utils.errors import UserError

AnyPath = Any  # a pathlib.Path, or a remote path with the same methods


def is_uri(path: object) -> bool:
    """Whether a path begins with a scheme, as gs://bucket/model does."""
    return bool(re.match(r"[A-Za-z][\w+.-]*://", str(path)))


def normalized(uri: str) -> str:
    """Without "." and "..", which remote file systems would take for names."""
    scheme, _, rest = uri.partition("://")
    return f"{scheme}://{posixpath.normpath(rest)}"


def as_path(path: str | os.PathLike) -> AnyPath:
    """A path object for a local or a remote name. An unknown file system is refused."""
    if not isinstance(path, str) or not is_uri(path) or path.startswith("file://"):
        return pathlib.Path(path.removeprefix("file://")) if isinstance(path, str) else path
    if tensorflow_reads(path):
        from wsgg.utils.gfile_path import GFilePath

        return GFilePath(path)
    from etils import epath

    try:
        found = epath.Path(path)
        found.exists()
    except Exception as error:  # Each file system has errors of its own.
        problem = f"neither TensorFlow nor etils.epath can open this file system ({error!r})"
        raise UserError(f"{path}: {problem}") from error
    return found


def tensorflow_reads(path: object) -> bool:
    """Whether TensorFlow's own operations can open the path."""
    if not is_uri(path):
        return True
    import tensorflow as tf  # Late, as local paths don't need it.

    return str(path).partition("://")[0] in tf.io.gfile.get_registered_schemes()


def matches(pattern: str) -> list[str]:
    """The remote files and folders that match a glob pattern, sorted."""
    folder = re.split(r"[*?[]", pattern)[0].rpartition("/")[0]
    return sorted(map(str, as_path(folder).glob(pattern[len(folder) + 1 :])))


def files_under(folder: AnyPath) -> Iterator[AnyPath]:
    """The files in a folder and in its subfolders, local or remote."""
    for entry in folder.iterdir():
        yield from files_under(entry) if entry.is_dir() else [entry]


def copy(source: AnyPath, target: AnyPath) -> None:
    """Copies a file or a whole folder, from any file system to any other."""
    if source.is_dir():
        for entry in source.iterdir():
            copy(entry, target / entry.name)
        return
    target.parent.mkdir(parents=True, exist_ok=True)
    with source.open("rb") as reading, target.open("wb") as writing:
        shutil.copyfileobj(reading, writing, 2**22)


@contextlib.contextmanager
def local(path: str | os.PathLike) -> Iterator[pathlib.Path]:
    """The path itself or, if it is remote, a temporary copy, for a library that needs a disk."""
    path = as_path(path)
    if not is_uri(path):
        yield pathlib.Path(path)
        return
    with tempfile.TemporaryDirectory() as folder:
        own = pathlib.Path(folder, posixpath.basename(str(path)))
        copy(path, own)
        yield own


@contextlib.contextmanager
def uploading(path: AnyPath, staging: AnyPath, key: str = "") -> Iterator[pathlib.Path]:
    """Yields a local path to write a file or a folder to, which replaces `path` on success.

    All goes to `staging` first, so a failed upload changes nothing. In a folder the file `key`,
    which makes it usable, then goes out first and comes in last.
    """
    with tempfile.TemporaryDirectory() as folder:
        own = pathlib.Path(folder, path.name)
        yield own
        copy(own, staging)
        if own.is_file():
            staging.replace(path)
            return
        names = sorted((str(f.relative_to(own)) for f in files_under(own)), key=key.__eq__)
    staged = {str(staging / name) for name in names}
    for old in sorted(files_under(path), key=lambda file: file.name != key):
        if str(old) not in staged:
            old.unlink()
    for name in names:
        (path / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(path / name)
    if staging.exists():
        staging.rmtree()
