"""Writes predictions as JSON Lines, as pictures and as a report."""

import contextlib
import json
import pathlib
import re
from collections.abc import Iterable

from wsgg.data.predicted import Result
from wsgg.utils import files
from wsgg.visualize import drawing
from wsgg.visualize.report import Report

_SUFFIX = ".graph.png"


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
                with files.atomic(pictures / name, one_of_many=True) as partial:
                    picture = drawing.draw(result.triples, result.name, result.picture)
                    picture.save(partial, "PNG", compress_level=3)
            if page:
                report.add(result)
        if page:
            report.write(page)
    return count


def _relative(name: str) -> str:
    """A picture's path. An id can be any text, and must not lead out of the folder."""
    parts = re.split(r"[/\\\0\ud800-\udc7f\udd00-\udfff]", name)  # No file's name has these.
    *folders, last = [part for part in parts if part.strip(".")] or ["_"]
    return "/".join([*map(files.fitted, folders), files.fitted(last, _SUFFIX)])
