"""The scene graphs of records and of photos."""

import copy
import logging
import pathlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from wsgg.data import batches, photo_files, tasks
from wsgg.data.features import Features
from wsgg.data.predicted import Result
from wsgg.data.reader import RecordReader
from wsgg.data.records import FILE, Record
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.decoding import outputs
from wsgg.detectors import extraction
from wsgg.detectors.detector import Detector
from wsgg.inference.served import Served
from wsgg.sources import annotated_photos
from wsgg.sources.image import Image
from wsgg.utils import limits
from wsgg.utils.progress import counted
from wsgg.visualize import drawing

_log = logging.getLogger(__name__)


def open_records(model: Served, patterns: Sequence[str], task: str = "") -> RecordReader:
    """A reader of these files that reads them as the model needs."""
    options = copy.deepcopy(model.reads)
    options.input_pattern[:] = patterns
    return RecordReader(options, "--input_pattern", task=task)


def predict(model: Served, reader: RecordReader) -> Iterator[tuple[Record, BoxedTriples]]:
    """Each record, with its ranked triples."""
    size = 32 if len(reader) >= 8 else 1
    for records, result in reader.decode(model.__call__, size, model.vocabulary):
        yield from zip(records, outputs.by_image(result), strict=False)


def model_input(model: Served, found: Features, most: int = 0) -> Features:
    """The proposals that the model reads: the first `most`, by default as many as it keeps."""
    found.check_width(model.reads.feature_dimensions)
    return batches.select(found, range(len(found.boxes))[: most or model.reads.max_n_proposal])


def predict_one(model: Served, found: Features, names: Sequence[str] | None = None) -> BoxedTriples:
    """One image's ranked triples.

    With `names`, each box is one object: it has the given name, or for "" its likeliest.
    """
    found = model_input(model, found, 0 if names is None else limits.CANDIDATES)
    ids = None if names is None else np.array([list(map(model.vocabulary.id, names))], np.int32)
    return next(outputs.by_image(model(batches.stack([found], 1, len(found.boxes)), ids)))


def of_records(
    model: Served,
    reader: RecordReader,
    photos: Mapping[str, pathlib.Path],
    skipped: list[str],
    is_shown: bool = False,
) -> Iterator[Result]:
    """Each record's graph. One with no id gets its position, from 0.

    `photos` give the pictures; the names of unreadable ones are added to `skipped`. If it
    `is_shown`, a result has the record's annotations and captions too.
    """
    names = photo_files.names_of(photos)
    for position, (record, triples) in enumerate(counted(predict(model, reader), len(reader))):
        image_id, file = record.id(), record.text(FILE)
        fields = {"id": position if image_id is None else image_id}
        if file:
            fields["file"] = file
        result = Result(fields, triples)
        if is_shown:
            result = result._replace(annotations=record.annotations(), captions=record.captions())
        if photos and (name := names.find(result.name, record.name)):
            try:
                result = result._replace(
                    picture=photo_files.read(photos[name], drawing.SIDE).picture
                )
            except photo_files.UnreadableError as error:
                _log.warning("Skipped %s", error)
                skipped.append(name)
        yield result


def of_photos(
    model: Served,
    detector: Detector,
    photos: Mapping[str, pathlib.Path],
    truths: Mapping[str, Image],
    skipped: list[str],
    task: str = "",
) -> Iterator[Result]:
    """Each photo's graph. Its id is its path in the folder, unless its `truths` have another.

    SGCls and PredCls take only the photos that have annotated boxes.
    """
    boxes = annotated_photos.boxes_by_photo(truths, photos) if task in tasks.WITH_BOXES else None
    wanted = {name: photos[name] for name in boxes or photos}
    for name, photo, found in extraction.detect(detector, wanted, skipped, boxes):
        truth, names = truths.get(name, Image(name, "")), None
        if boxes:
            rows, names = tasks.given(task, found.boxes, truth.annotations, truth.objects, name)
            found = batches.select(found, rows)
        fields = {"id": truth.id, "file": name, "width": photo.width, "height": photo.height}
        triples = predict_one(model, found, names)
        yield Result(fields, triples, photo.picture, truth.annotations, truth.captions)
