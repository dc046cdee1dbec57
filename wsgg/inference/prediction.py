"""The scene graphs of records and of photos."""

import functools
import logging
import pathlib
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from wsgg.data import batches, detections, photo_files, tasks
from wsgg.data.batches import Proposals
from wsgg.data.features import Features
from wsgg.data.predicted import Result
from wsgg.data.reader import Reader
from wsgg.data.records import FILE, Record
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.decoding import outputs
from wsgg.detectors import extraction
from wsgg.detectors.detector import Detector
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.serving.saved_model import Served
from wsgg.serving.signatures import Outputs
from wsgg.sources import annotated_photos
from wsgg.sources.image import Image
from wsgg.utils import limits
from wsgg.utils.errors import UserError
from wsgg.utils.progress import counted
from wsgg.visualize import drawing

_log = logging.getLogger(__name__)


def open_records(model: Served, patterns: Sequence[str], task: str = "") -> Reader:
    options = CaptionGraphReader(
        input_pattern=patterns,
        feature_dimensions=model.feature_dimensions,
        max_n_proposal=model.max_n_proposal,
        extractor=model.extractor,
        detections=model.detections,
    )
    return Reader(options, "--input_pattern", task=task)


def predict(model: Served, reader: Reader) -> Iterator[tuple[Record, BoxedTriples]]:
    size = 32 if len(reader) >= 8 else 1
    for records, result in reader.decode(functools.partial(_serve, model), size, model.vocabulary):
        yield from zip(records, outputs.by_image(result), strict=False)


def model_input(model: Served, found: Features, most: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and features that it reads: of the first `most` proposals, or of its own number."""
    most = most or model.max_n_proposal
    boxes, features = found.boxes[:most], found.features[:most]
    if (width := features.shape[1]) != model.feature_dimensions:
        raise UserError(
            f"the features are {width} wide, and the model's {model.feature_dimensions}"
        )
    if model.detections:
        features = detections.join(features, found.labels[:most], found.scores[:most])
    return boxes, features


def predict_one(model: Served, found: Features, names: Sequence[str] | None = None) -> BoxedTriples:
    """With `names`, each box is one object: it has the given name, or for "" its likeliest."""
    boxes, features = model_input(model, found, 0 if names is None else limits.CANDIDATES)
    proposals = batches.pad_proposals([(boxes, features)], (1, len(boxes), features.shape[1]))
    ids = None if names is None else np.array([list(map(model.vocabulary.id, names))], np.int32)
    return next(outputs.by_image(_serve(model, proposals, ids)))


def of_records(
    model: Served,
    reader: Reader,
    photos: Mapping[str, pathlib.Path],
    skipped: list[str],
    is_shown: bool = False,
) -> Iterator[Result]:
    """A record with no id gets its position, from 0. `photos` give the pictures."""
    names = photo_files.names_of(photos)
    for position, (record, triples) in enumerate(counted(predict(model, reader), len(reader))):
        image_id, file = record.id(), record.text(FILE)
        fields = {"id": position if image_id is None else image_id} | (
            {"file": file} if file else {}
        )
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
    """A photo's id is its path in the folder, unless its annotations have another.

    SGCls and PredCls take only the photos that have annotated boxes.
    """
    boxes = annotated_photos.boxes_by_photo(truths, photos) if task in tasks.WITH_BOXES else None
    wanted = {name: photos[name] for name in boxes or photos}
    for name, photo, found in extraction.detect(detector, wanted, skipped, boxes):
        truth, names = truths.get(name, Image(name, "")), None
        if boxes:
            rows, names = tasks.given(task, found.boxes, truth.annotations, truth.objects, name)
            found = Features(found.boxes[rows], found.features[rows])
        fields = {"id": truth.id, "file": name, "width": photo.width, "height": photo.height}
        triples = predict_one(model, found, names)
        yield Result(fields, triples, photo.picture, truth.annotations, truth.captions)


def _serve(model: Served, proposals: Proposals, names: np.ndarray | None = None) -> Outputs:
    if names is None:
        return model.serve(*map(tf.constant, proposals))
    if not model.serve_named:
        raise UserError("this export can't do SGCls or PredCls: export it again, or use its folder")
    return model.serve_named(*map(tf.constant, [*proposals, names]))
