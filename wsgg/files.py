"""Reading text, and writing files that appear whole or not at all."""

import contextlib
import fcntl
import glob
import os
import pathlib
import secrets
import shutil
from collections.abc import Iterator, Sequence
from typing import TextIO

from wsgg.errors import UserError

PARTIAL = ".partial-"  # in the name of whatever is still being written


@contextlib.contextmanager
def reading(path: str | pathlib.Path, what: str) -> Iterator[None]:
    """Turns the faults of reading a file into messages."""
    try:
        yield
    except OSError as error:
        raise UserError(f"{path}: can't read the {what}: {error.strerror or error}") from error
    except UnicodeDecodeError as error:
        raise UserError(f"{path}: the {what} isn't UTF-8 text; save it as UTF-8") from error


def match(patterns: Sequence[str]) -> list[str]:
    """Each file once, in order of pattern, then of name."""
    paths: dict[str, None] = {}
    for pattern in patterns:
        matches = [pattern] if os.path.isfile(pattern) else sorted(glob.glob(pattern))
        matches = [os.path.abspath(path) for path in matches if os.path.isfile(path)]
        if not matches:
            raise UserError(f"{pattern}: the input pattern matches no file")
        paths.update(dict.fromkeys(matches))
    return list(paths)


def read_text(path: str | pathlib.Path, what: str) -> str:
    with reading(path, what):
        return pathlib.Path(path).read_text(encoding="utf-8-sig")


def read_lines(path: str | pathlib.Path, what: str) -> Iterator[str]:
    with reading(path, what), open(path, encoding="utf-8-sig") as file:
        yield from file


@contextlib.contextmanager
def atomic(path: pathlib.Path) -> Iterator[pathlib.Path]:
    """Yields a path to write a file or a folder to, which takes the place of `path` on success."""
    path = path.resolve()
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise UserError(f"{path}: is a device or a pipe; name a file")
    partial, old = (_beside(path) for _ in range(2))
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        for written in [*partial.rglob("*"), partial]:
            _sync(written)
        if partial.is_dir() and path.is_dir():
            path.rename(old)  # A folder can't be replaced in one move.
        partial.replace(path)
        _sync(path.parent)
    except OSError as error:
        raise UserError(f"{path}: can't be written: {error.strerror or error}") from error
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        _remove(partial)
        _remove(old)


def check_output(path: pathlib.Path, inputs: Sequence[str | pathlib.Path] = ()) -> None:
    if path.is_dir():
        raise UserError(f"{path}: is a folder; name a file")
    if any(path.exists() and os.path.exists(each) and path.samefile(each) for each in inputs):
        raise UserError(f"{path}: is one of the input files")


@contextlib.contextmanager
def writing(path: pathlib.Path) -> Iterator[TextIO]:
    with atomic(path) as partial, partial.open("w", encoding="utf-8", errors="replace") as file:
        yield file


def write_text(path: pathlib.Path, text: str) -> None:
    with writing(path) as file:
        file.write(text)


def remove_leftovers(folder: pathlib.Path, pattern: str) -> None:
    """Removes what killed writers of `pattern` left. The caller must be their only writer."""
    for path in folder.glob(f".{pattern}{PARTIAL}*"):
        _remove(path)


@contextlib.contextmanager
def sole_writer(path: pathlib.Path) -> Iterator[None]:
    """Refuses a second writer of `path`, and so can clear away what a killed one left."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = path.with_name(f".{path.name}.lock")
    with lock.open("a") as file:
        try:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise UserError(f"{path}: another command is writing it") from None
        try:
            remove_leftovers(path.parent, glob.escape(path.name))
            yield
        finally:
            lock.unlink(missing_ok=True)


def _beside(path: pathlib.Path) -> pathlib.Path:
    return path.with_name(f".{path.name}{PARTIAL}{secrets.token_hex(4)}")


def _remove(path: pathlib.Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    elif path.exists():
        path.unlink()


def _sync(path: pathlib.Path) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
