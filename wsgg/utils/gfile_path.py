"""TensorFlow's file systems behind pathlib's methods, and with Python's own errors."""

import contextlib
import errno
import glob
import pathlib
from collections.abc import Iterator
from typing import IO, Any

import tensorflow as tf


@contextlib.contextmanager
def _os_errors() -> Iterator[None]:
    try:
        yield
    except tf.errors.NotFoundError as error:
        raise FileNotFoundError(errno.ENOENT, "No such file or directory") from error
    except tf.errors.OpError as error:
        raise OSError(errno.EIO, error.message) from error


class GFilePath(pathlib.PurePosixPath):
    """A path such as gs://bucket/model or ram://model. Its methods are those of pathlib.Path."""

    def __str__(self) -> str:
        scheme, _, rest = super().__str__().partition(":")
        return f"{scheme}://{rest.lstrip('/')}"  # pathlib has merged the two slashes.

    @_os_errors()
    def exists(self) -> bool:
        """Whether it is a file or a folder."""
        return bool(tf.io.gfile.exists(str(self)))

    @_os_errors()
    def is_dir(self) -> bool:
        """Whether it is a folder."""
        return bool(tf.io.gfile.isdir(str(self)))

    def is_file(self) -> bool:
        """Whether it is a file."""
        return self.exists() and not self.is_dir()

    @_os_errors()
    def glob(self, pattern: str) -> list[GFilePath]:
        """What matches the pattern in this folder. A * stays within one name."""
        depth, whole = len((self / pattern).parts), f"{glob.escape(str(self))}/{pattern}"
        found = map(GFilePath, tf.io.gfile.glob(whole) if self.exists() else ())
        return [path for path in found if len(path.parts) == depth]

    def iterdir(self) -> list[GFilePath]:
        """The folder's entries."""
        return self.glob("*")

    @_os_errors()
    def mkdir(self, parents: bool = True, exist_ok: bool = True) -> None:
        """Makes the folder and those above it, unless they are there."""
        tf.io.gfile.makedirs(str(self))

    @_os_errors()
    def replace(self, target: GFilePath) -> None:
        """Renames a file, over any that is there."""
        tf.io.gfile.rename(str(self), str(target), overwrite=True)

    @_os_errors()
    def unlink(self) -> None:
        """Removes a file."""
        tf.io.gfile.remove(str(self))

    @_os_errors()
    def rmtree(self) -> None:
        """Removes a folder with all that it holds."""
        tf.io.gfile.rmtree(str(self))

    @contextlib.contextmanager
    def open(self, mode: str) -> Iterator[IO[Any]]:
        """The file's bytes, to read ("rb") or to write ("wb")."""
        with _os_errors(), tf.io.gfile.GFile(str(self), mode) as file:
            if mode == "wb":
                file.write(b"")  # An empty file is otherwise never made.
            yield file
