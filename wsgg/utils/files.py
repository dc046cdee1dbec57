"""Reading text, and writing files and folders that appear whole or not at all.

A path may be remote, except in `walk` and `sole_writer`.
"""

import contextlib
import fcntl
import glob
import hashlib
import itertools
import os
import pathlib
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from typing import TextIO

from wsgg.utils import remote
from wsgg.utils.errors import UserError
from wsgg.utils.remote import AnyPath

PARTIAL = ".partial-"  # in the name of whatever is still being written
NAME_BYTES = 255  # the longest name that file systems take


@contextlib.contextmanager
def reading(path: str | AnyPath, what: str) -> Iterator[None]:
    """Turns the faults of reading a file into messages."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: can't read the {what}: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: the {what} isn't UTF-8 text; save it as UTF-8") from error


def match(patterns: Sequence[str]) -> list[str]:
    """The files that match glob patterns, each once, in order of pattern, then of name."""
    paths: dict[str, None] = {}
    for pattern in patterns:
        if remote.is_uri(pattern):
            matches = [
                path for path in remote.matches(pattern) if not remote.as_path(path).is_dir()
            ]
        else:
            matches = [pattern] if os.path.isfile(pattern) else sorted(glob.glob(pattern))
            matches = [os.path.abspath(path) for path in matches if os.path.isfile(path)]
        if not matches:
            raise UserError(f"{pattern}: the input pattern matches no file")
        paths.update(dict.fromkeys(matches))
    return list(paths)


def walk(folder: pathlib.Path) -> Iterator[str]:
    """The files in and under a folder, as paths from it. Links are followed, hidden names not."""
    seen = set()
    for parent, subfolders, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:
            subfolders.clear()
            continue
        seen.add(real)
        subfolders[:] = sorted(name for name in subfolders if not re.match(r"\.|__MACOSX", name))
        inside = pathlib.Path(parent).relative_to(folder)
        prefix = "".join(f"{part}/" for part in inside.parts)
        yield from (prefix + name for name in sorted(names) if not name.startswith("."))


def read_text(path: str | AnyPath, what: str) -> str:
    """A UTF-8 file's text. `what` names its kind, for messages."""
    return "".join(read_lines(path, what))


def read_lines(path: str | AnyPath, what: str) -> Iterator[str]:
    """A UTF-8 file's lines, one at a time. `what` names its kind, for messages."""
    with reading(path, what), remote.local(path) as own, own.open(encoding="utf-8-sig") as file:
        yield from file


def fitted(name: str, suffix: str = "", room: int = NAME_BYTES) -> str:
    """`name` + `suffix` in `room` bytes. A name that is cut ends in a digest of the whole."""
    data, room = os.fsencode(name), room - len(suffix)
    if len(data) > room:
        name = f"{data[: room - 17].decode(errors='ignore')}~{hashlib.sha256(data).hexdigest():.16}"
    return name + suffix


def check_outputs(
    outputs: Iterable[pathlib.Path | None],
    inputs: Iterable[str | pathlib.Path] = (),
    folder: pathlib.Path | None = None,
) -> None:
    """Refuses files to write that would replace an input, each other, or a `folder` to write."""
    paths = [path for path in outputs if path]
    for first, second in itertools.permutations([*paths, *filter(None, [folder])], 2):
        if second is not folder and _resolved(first).is_relative_to(_resolved(second)):
            raise UserError(f"{first} and {second}: two outputs can't share a name")
    if folder and folder.is_file():
        raise UserError(f"{folder}: is a file; name a folder")
    for path in paths:
        if path.is_dir():
            raise UserError(f"{path}: is a folder; name a file")
    existing = [path for path in paths if path.exists()]
    for each in inputs if existing else ():
        for path in existing:
            if _is_same_file(path, each):
                raise UserError(f"{path}: is one of the input files")


@contextlib.contextmanager
def atomic(path: pathlib.Path, one_of_many: bool = False) -> Iterator[pathlib.Path]:
    """Yields a path to write to, which takes the place of `path` on success.

    A second writer is refused, and so what a killed one left can be removed. With `one_of_many`
    the folder isn't searched for that, as it would be for each of its files.
    """
    if remote.is_uri(path):  # It has no locks.
        staging = path.with_name(f".{path.name}{PARTIAL}new")
        with _writing_to(path), remote.uploading(path, staging) as partial:
            yield partial
        return
    path = path.resolve()
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise UserError(f"{path}: is a device or a pipe; name a file")
    stem = f".{fitted(path.name, room=NAME_BYTES - 20)}{PARTIAL}"
    partial, lock = path.with_name(f"{stem}new"), path.with_name(f"{stem}lock")
    with _writing_to(path), _locked(lock, path):
        for leftover in [partial] if one_of_many else path.parent.glob(f"{glob.escape(stem)}*"):
            if leftover != lock:
                _remove(leftover)
        try:
            yield partial
            _sync(*partial.rglob("*"), partial)
            partial.replace(path)
            _sync(path.parent)
        finally:
            _remove(partial)


@contextlib.contextmanager
def atomic_folder(path: pathlib.Path, key: str) -> Iterator[pathlib.Path]:
    """Yields an empty folder to fill, whose contents replace those of `path` on success.

    A folder that exists stays the same folder, as it can be a mount point or the working directory.
    Its entries are then moved one by one: `key`, the file that makes it usable, out first and in
    last.
    """
    if remote.is_uri(path):
        with _writing_to(path), remote.uploading(path, path / f"{PARTIAL}new", key) as partial:
            partial.mkdir()
            yield partial
        return
    if not path.exists():
        with atomic(path) as partial:
            partial.mkdir()
            yield partial
        return
    with sole_writer(path):
        remove_leftovers(path.resolve().parent, glob.escape(path.resolve().name))
        new, old = (path.absolute() / f"{PARTIAL}{age}" for age in ("new", "old"))
        for folder in new, old:
            _remove(folder)
            folder.mkdir()
        try:
            yield new
            _sync(*new.rglob("*"))
            leaving = sorted(contents(path), key=lambda entry: entry.name != key)
            coming = sorted(new.iterdir(), key=lambda entry: entry.name == key)
            moves = [(entry, old / entry.name) for entry in leaving]
            _move_all(moves + [(entry, path / entry.name) for entry in coming])
            _sync(path)
        finally:
            _remove(new)
            _remove(old)


def contents(folder: pathlib.Path) -> list[pathlib.Path]:
    """A folder's entries, without what a writer is working on or a killed one left."""
    return [entry for entry in folder.iterdir() if not entry.name.startswith(PARTIAL)]


@contextlib.contextmanager
def writing(path: pathlib.Path) -> Iterator[TextIO]:
    """Yields a text file that takes the place of `path` on success.

    A byte of a file's name that isn't UTF-8 is written as JSON's escape for it.
    """
    with (
        atomic(path) as partial,
        partial.open("w", encoding="utf-8", errors="backslashreplace") as file,
    ):
        yield file


def write_text(path: pathlib.Path, text: str) -> None:
    """Writes a whole text file, or nothing."""
    with writing(path) as file:
        file.write(text)


def remove_leftovers(folder: pathlib.Path, pattern: str) -> None:
    """Removes what killed writers of `pattern` left. The caller must be their only writer."""
    for path in folder.glob(f".{pattern}{PARTIAL}*"):
        _remove(path)


@contextlib.contextmanager
def sole_writer(folder: pathlib.Path) -> Iterator[None]:
    """Refuses a second writer of a folder, which is made if it isn't there."""
    with _writing_to(folder), _locked(folder / f"{PARTIAL}lock", folder):
        yield


@contextlib.contextmanager
def _writing_to(path: pathlib.Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: can't be written: {error.strerror or error}") from error


@contextlib.contextmanager
def _locked(lock: pathlib.Path, guarded: pathlib.Path) -> Iterator[None]:
    """A killed process's lock ends with it."""
    lock.parent.mkdir(parents=True, exist_ok=True)
    while True:
        with lock.open("a") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise UserError(f"{guarded}: another command is writing it") from None
            if not os.fstat(file.fileno()).st_nlink:
                continue  # Its last holder has just removed it, so it would keep nobody out.
            try:
                yield
            finally:
                lock.unlink(missing_ok=True)
            return


def _resolved(path: AnyPath) -> pathlib.PurePath:
    return pathlib.PurePath(remote.normalized(str(path))) if remote.is_uri(path) else path.resolve()


def _is_same_file(path: AnyPath, other: str | AnyPath) -> bool:
    if remote.is_uri(path) or remote.is_uri(other):
        return _resolved(path) == _resolved(remote.as_path(other))
    return os.path.exists(other) and path.samefile(other)


def _move_all(moves: Sequence[tuple[pathlib.Path, pathlib.Path]]) -> None:
    """If one fails or is interrupted, those before it are moved back."""
    with contextlib.ExitStack() as undo:
        for source, target in moves:
            source.rename(target)
            undo.callback(target.rename, source)
        undo.pop_all()


def _remove(path: pathlib.Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def _sync(*paths: pathlib.Path) -> None:
    for path in paths:
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
