"""What TensorBoard shows."""

import contextlib
import pathlib
import tempfile
import textwrap
from collections.abc import Iterator, Mapping

import numpy as np
import tensorflow as tf
from PIL import Image

from wsgg.utils import remote
from wsgg.utils.errors import UserError
from wsgg.utils.remote import AnyPath


class Summaries:
    """One TensorBoard run."""

    def __init__(self, path: AnyPath) -> None:
        self._path = path
        # For a file system that only etils.epath knows, the events are written here and copied.
        self._staging = None if remote.tensorflow_reads(path) else tempfile.TemporaryDirectory()
        self._writer: tf.summary.SummaryWriter | None = None

    def scalars(self, step: int, values: Mapping[str, float], prefix: str = "") -> None:
        """Adds a point to the curve of each name."""
        with self._writing(step):
            for name, value in values.items():
                tf.summary.scalar(prefix + name, value)

    def text(self, step: int, name: str, text: str) -> None:
        """Shows a text as it is."""
        with self._writing(step):
            tf.summary.text(name, textwrap.indent(text, "    "))  # Indented, it isn't Markdown.

    def picture(self, step: int, name: str, picture: Image.Image) -> None:
        """Shows a picture."""
        with self._writing(step):
            tf.summary.image(name, np.asarray(picture)[None])

    @contextlib.contextmanager
    def _writing(self, step: int) -> Iterator[None]:
        try:
            folder = self._staging.name if self._staging else str(self._path)
            self._writer = self._writer or tf.summary.create_file_writer(folder)
            with self._writer.as_default(step):
                yield
            self._writer.flush()
            if self._staging:
                remote.copy(pathlib.Path(folder), self._path)
        except tf.errors.OpError as error:
            raise UserError(f"{self._path}: can't be written: {error.message}") from error
