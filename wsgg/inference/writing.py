"""Writes predictions as a file of graphs, as pictures and as a report."""

import contextlib
import pathlib
from collections.abc import Iterable

from wsgg.converting import writers
from wsgg.data.predicted import Result
from wsgg.visualize import selection
from wsgg.visualize.picture_folder import PictureFolder
from wsgg.visualize.report import Report


def write(
    results: Iterable[Result],
    output: pathlib.Path | None,
    pictures: PictureFolder | None = None,
    page: pathlib.Path | None = None,
) -> int:
    """Writes each of the outputs that is named, and returns how many results there were."""
    report, count = Report(), 0
    with writers.writing(output) if output else contextlib.nullcontext() as add:
        for result in results:
            count += 1
            if add:
                add(result.to_json())
            if pictures:
                pictures.add(result, selection.select(result.triples))
            if page:
                report.add(result)
        if page:
            report.write(page)
    return count
