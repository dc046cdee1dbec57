"""What TensorBoard shows."""

import contextlib
import pathlib
import textwrap
from collections.abc import Iterator, Mapping

import numpy as np
import tensorflow as tf
from PIL import Image

from wsgg.utils.errors import UserError


class Summaries:
    """One TensorBoard run."""

    def __init__(self, path: pathlib.Path) -> None:
        self._path = path
        self._writer: tf.summary.SummaryWriter | None = None

    def scalars(self, step: int, values: Mapping[str, float], prefix: str = "") -> None:
        with self._writing(step):
            for name, value in values.items():
                tf.summary.scalar(prefix + name, value)

    def text(self, step: int, name: str, text: str) -> None:
        with self._writing(step):
            tf.summary.text(name, textwrap.indent(text, "    "))  # Indented, it isn't Markdown.

    def picture(self, step: int, name: str, picture: Image.Image) -> None:
        with self._writing(step):
            tf.summary.image(name, np.asarray(picture)[None])

    @contextlib.contextmanager
    def _writing(self, step: int) -> Iterator[None]:
        try:
            self._writer = self._writer or tf.summary.create_file_writer(str(self._path))
            with self._writer.as_default(step):
                yield
            self._writer.flush()
        except tf.errors.OpError as error:
            raise UserError(f"{self._path}: can't be written: {error.message}") from error
