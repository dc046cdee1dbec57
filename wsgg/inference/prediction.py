"""The scene graphs of records and of photos."""

import concurrent.futures
import copy
import itertools
import logging
import pathlib
from collections.abc import Iterable, Iterator, Mapping, Sequence

import numpy as np

from wsgg.data import batches, extractors, features, photo_files, tasks
from wsgg.data.features import Features
from wsgg.data.predicted import Result
from wsgg.data.reader import RecordReader
from wsgg.data.records import FILE, Record
from wsgg.data.scene_graphs import BoxedTriples
from wsgg.decoding import outputs
from wsgg.inference.served import Served
from wsgg.sources.image import Image
from wsgg.utils import limits
from wsgg.utils.errors import UserError
from wsgg.utils.progress import counted
from wsgg.visualize import drawing

_log = logging.getLogger(__name__)
_SIZE = ("width", "height")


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
    if not len(found.boxes):  # A file with no proposals doesn't tell how wide they would be.
        return found._replace(features=np.zeros((0, model.reads.feature_dimensions)))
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
    found: Iterable[tuple[str, Features]],
    photos: Mapping[str, pathlib.Path],
    truths: Mapping[str, Image],
    task: str = "",
) -> Iterator[Result]:
    """Each photo's graph, from its name and its features. `photos` give the pictures.

    Its id is its name, unless its `truths` have another. For SGCls and PredCls the features are
    those of its annotated boxes.
    """
    for name, own in found:
        truth, names = truths.get(name, Image(name, "")), None
        fields = {"id": truth.id, "file": name, **dict(zip(_SIZE, own.size, strict=False))}
        if task in tasks.WITH_BOXES:
            rows, names = tasks.given(task, own.boxes, truth.annotations, truth.objects, name)
            own = batches.select(own, rows)
        known = truth.annotations, truth.captions, photos.get(name)
        yield Result(fields, predict_one(model, own, names), None, *known)


def warming_up[T](model: Served, found: Iterable[T]) -> Iterator[T]:
    """Yields what a detector finds. While that loads, a thread makes the model's first call."""
    count, found = model.reads.max_n_proposal, iter(found)
    blank = Features(np.zeros((count, 4)), np.zeros((count, model.reads.feature_dimensions)))
    with concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(predict_one, model, blank)
        first = list(itertools.islice(found, 1))
    yield from itertools.chain(first, found)


def stored_features(
    model: Served, paths: Mapping[str, pathlib.Path]
) -> Iterator[tuple[str, Features]]:
    """Each name with what its file holds. Features that aren't the model's are refused."""
    for name, path in paths.items():
        found = features.load(path, limits.PROPOSALS)
        extractors.check(found.extractor, model.reads.extractor, str(path))
        try:
            model_input(model, found)
        except UserError as error:
            raise UserError(f"{path}: {error}") from error
        yield name, found
