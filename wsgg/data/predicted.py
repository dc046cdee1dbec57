"""One image's prediction, with all that is known of the image."""

import pathlib
from collections.abc import Sequence
from typing import Any, NamedTuple

from PIL import Image

from wsgg.data import photo_files, readable
from wsgg.data.scene_graphs import BoxedTriples, to_json


class Result(NamedTuple):
    """An image's predicted triples, with what is needed to write, draw and judge them."""

    fields: dict[str, Any]  # its id and, if they are known, its file, width and height
    triples: BoxedTriples
    picture: Image.Image | None = None
    annotations: BoxedTriples | None = None
    captions: Sequence[str] = ()
    photo: pathlib.Path | None = None  # in place of `picture`, to be read only if it is drawn

    @property
    def name(self) -> str:
        """The image's file, or else its id."""
        return str(self.fields.get("file") or self.fields["id"])

    def read_picture(self, longer_side: int) -> Image.Image | None:
        """Its picture, if it has one or a photo."""
        return photo_files.read(self.photo, longer_side).picture if self.photo else self.picture

    def cut(self, top: int | None, min_score: float | None) -> Result:
        """With either limit, the readable graph in place of the whole list."""
        if top is None and min_score is None:
            return self
        return self._replace(triples=readable.graph(self.triples, top, min_score))

    def to_json(self) -> dict[str, Any]:
        """Its line of scene graph JSON Lines."""
        return self.fields | to_json(self.triples)
