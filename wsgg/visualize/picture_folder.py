"""The folder of `--draw`: a picture for each graph, named after its photo."""

import contextlib
import pathlib
import re

from PIL import Image, PngImagePlugin

from wsgg.data import extractors, photo_files
from wsgg.data.predicted import Result
from wsgg.utils import files
from wsgg.visualize import drawing
from wsgg.visualize.selection import Shown

_SOURCE = "wsgg source"


class PictureFolder:
    """Takes pictures one by one. `kind` is "png" or "svg"."""

    def __init__(self, path: pathlib.Path, kind: str = "png") -> None:
        self._path, self._suffix, self._drawn = path, f".graph.{kind}", set[str]()

    def add(self, result: Result, shown: Shown, title: str = "") -> None:
        """Draws what is `shown` of an image, unless the same picture is there already."""
        name = self._relative(result.name)
        while name.casefold() in self._drawn:
            name = self._relative(f"{name.removesuffix(self._suffix)}-{len(self._drawn) + 1}")
        self._drawn.add(name.casefold())
        path, title, notes = self._path / name, title or result.name, PngImagePlugin.PngInfo()
        if result.photo:
            things = [(name, box.tolist()) for name, box in shown.things]
            source = title, photo_files.stamp(result.photo), things, *shown[1:]
            notes.add_text(_SOURCE, digest := extractors.digest([ascii(source).encode()]))
            if _source_of(path) == digest:
                return
        canvas = drawing.canvas(shown, title, result.read_picture(drawing.SIDE))
        with files.atomic(path, one_of_many=True) as partial:
            if path.suffix == ".svg":
                partial.write_text(canvas.to_svg(), encoding="utf-8")
            else:
                canvas.to_picture().save(partial, "PNG", compress_level=1, pnginfo=notes)

    def _relative(self, name: str) -> str:
        """A picture's path. An id can be any text, and must not lead out of the folder."""
        parts = re.split(r"[/\\\0\ud800-\udc7f\udd00-\udfff]", name)  # No file's name has these.
        *folders, last = [part for part in parts if part.strip(".")] or ["_"]
        return "/".join([*map(files.fitted, folders), files.fitted(last, self._suffix)])


def _source_of(path: pathlib.Path) -> str | None:
    if path.is_file():
        with contextlib.suppress(OSError), path.open("rb") as file:
            return Image.open(file, formats=["PNG"]).info.get(_SOURCE)
    return None
