"""The scene graphs of records and of photos."""

import functools
import logging
import pathlib
from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import tensorflow as tf

from wsgg.data import batches, detections
from wsgg.data.batches import Proposals
from wsgg.data.features import Features
from wsgg.data.reader import Reader
from wsgg.data.records import FILE, Record
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.errors import UserError
from wsgg.models.base import compiled
from wsgg.models.base_decoder import BaseDecoder
from wsgg.names import Names
from wsgg.photos import extraction, reading
from wsgg.photos.detector import Detector
from wsgg.progress import counted
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.serving import drawing, outputs
from wsgg.serving.results import Result
from wsgg.serving.saved_model import Served
from wsgg.serving.signatures import Outputs
from wsgg.sources.image import Image

_log = logging.getLogger(__name__)


def open_records(model: Served, patterns: Sequence[str], task: str = "") -> Reader:
    if task == "predcls" and not model.decoder:
        raise UserError("--task=predcls needs --model_dir: an export takes no names")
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
    if model.decoder and reader.task == "predcls":
        decoded = reader.decode(_with_names(model.decoder), size, model.decoder.vocabulary)
    else:
        decoded = reader.decode(functools.partial(_serve, model), size)
    for records, result in decoded:
        yield from zip(records, outputs.by_image(result), strict=False)


def _with_names(decoder: BaseDecoder) -> Callable[..., Outputs]:
    spec, words = decoder.model.batch_spec(), tf.constant(decoder.vocabulary.words)

    @compiled(input_signature=[spec.proposals, tf.TensorSpec([None, None], tf.int32)])
    def decode(proposals: Proposals, names: tf.Tensor) -> Outputs:
        return outputs.numeric(decoder(proposals, names).final, proposals.boxes)

    decode.get_concrete_function()  # Traced here, not by several threads at once.
    return lambda *given: outputs.with_words(decode(*given), words)


def model_input(model: Served, found: Features) -> tuple[np.ndarray, np.ndarray]:
    """The boxes and features that it reads."""
    most = model.max_n_proposal
    boxes, features = found.boxes[:most], found.features[:most]
    labels, scores = found.labels[:most], found.scores[:most]
    if (width := features.shape[1]) != model.feature_dimensions:
        raise UserError(
            f"the features are {width} wide, and the model's {model.feature_dimensions}"
        )
    if model.detections and not len(labels) == len(scores) == len(boxes):
        raise UserError("the model needs the detector's labels and scores, one for each box")
    return boxes, detections.join(features, labels, scores) if model.detections else features


def predict_one(model: Served, found: Features) -> BoxedTriples:
    boxes, features = model_input(model, found)
    proposals = batches.pad_proposals([(boxes, features)], (1, len(boxes), features.shape[1]))
    return next(outputs.by_image(_serve(model, proposals)))


def of_records(
    model: Served,
    reader: Reader,
    photos: Mapping[str, pathlib.Path],
    skipped: list[str],
    is_shown: bool = False,
) -> Iterator[Result]:
    """A record with no id gets its position, from 0. `photos` give the pictures."""
    names = Names(photos)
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
                result = result._replace(picture=reading.read(photos[name], drawing.SIDE).picture)
            except reading.UnreadableError as error:
                _log.warning("Skipped %s", error)
                skipped.append(name)
        yield result


def of_photos(
    model: Served,
    detector: Detector,
    photos: Mapping[str, pathlib.Path],
    truths: Mapping[str, Image],
    skipped: list[str],
) -> Iterator[Result]:
    """A photo's id is its path in the folder, unless its annotations have another."""
    for name, photo, found in extraction.detect(detector, photos, skipped):
        truth = truths.get(name, Image(name, ""))
        fields = {"id": truth.id, "file": name, "width": photo.width, "height": photo.height}
        yield Result(
            fields, predict_one(model, found), photo.picture, truth.annotations, truth.captions
        )


def _serve(model: Served, proposals: Proposals) -> Outputs:
    return model.serve(*map(tf.constant, proposals))
