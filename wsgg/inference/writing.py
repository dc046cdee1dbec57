"""Writes predictions as JSON Lines, as pictures and as a report."""

import contextlib
import json
import pathlib
import re
from collections.abc import Iterable

from PIL import Image, PngImagePlugin

from wsgg.data import extractors, photo_files
from wsgg.data.predicted import Result
from wsgg.utils import files
from wsgg.visualize import drawing
from wsgg.visualize.report import Report

_SUFFIX, _SOURCE = ".graph.png", "wsgg source"


def write(
    results: Iterable[Result],
    output: pathlib.Path | None,
    pictures: pathlib.Path | None = None,
    page: pathlib.Path | None = None,
) -> int:
    """Writes each of the outputs that is named, and returns how many results there were."""
    report, count, drawn = Report(), 0, set[str]()
    with files.writing(output) if output else contextlib.nullcontext() as file:
        for result in results:
            count += 1
            if file:
                file.write(json.dumps(result.to_json(), ensure_ascii=False) + "\n")
            if pictures:
                name = _relative(result.name)
                while name.casefold() in drawn:
                    name = _relative(f"{name.removesuffix(_SUFFIX)}-{count}")
                drawn.add(name.casefold())
                _draw(result, pictures / name)
            if page:
                report.add(result)
        if page:
            report.write(page)
    return count


def _draw(result: Result, path: pathlib.Path) -> None:
    """Writes a picture, unless the one that is there is of the same photo and the same graph."""
    notes = PngImagePlugin.PngInfo()
    if result.photo:
        things, relations = drawing.select(result.triples)
        shown = [(name, box.tolist()) for name, box in things], relations
        source = result.name, photo_files.stamp(result.photo), shown
        notes.add_text(_SOURCE, digest := extractors.digest([ascii(source).encode()]))
        if _source_of(path) == digest:
            return
    picture = drawing.draw(result.triples, result.name, result.read_picture(drawing.SIDE))
    with files.atomic(path, one_of_many=True) as partial:
        picture.save(partial, "PNG", compress_level=1, pnginfo=notes)


def _source_of(path: pathlib.Path) -> str | None:
    if path.is_file():
        with contextlib.suppress(OSError), path.open("rb") as file:
            return Image.open(file, formats=["PNG"]).info.get(_SOURCE)
    return None


def _relative(name: str) -> str:
    """A picture's path. An id can be any text, and must not lead out of the folder."""
    parts = re.split(r"[/\\\0\ud800-\udc7f\udd00-\udfff]", name)  # No file's name has these.
    *folders, last = [part for part in parts if part.strip(".")] or ["_"]
    return "/".join([*map(files.fitted, folders), files.fitted(last, _SUFFIX)])
