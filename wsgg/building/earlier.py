"""`prepare --extend`: the images that a prepared folder has already, as one more source."""

import pathlib
import shutil
from collections.abc import Iterator

import numpy as np

from wsgg.data import extractors, features
from wsgg.data.features import Features
from wsgg.data.graph_lines import SPLITS
from wsgg.sources.image import BoxedGraph, Dropped, Image
from wsgg.utils import files
from wsgg.utils.boxes import pairwise_iou
from wsgg.utils.errors import UserError

_RECORDS = "wsgg-{}.tfrecord-*"
_SAME_BOXES = 0.7  # the mean IoU of one photo's best proposals, between two runs of a detector


def check(folder: pathlib.Path) -> None:
    """Refuses a folder that `prepare` didn't write."""
    if not any(folder.glob(_RECORDS.format("train"))):
        raise UserError(f"{folder}: has no prepared records, so there is nothing to extend")


def images(folder: pathlib.Path, scratch: pathlib.Path) -> Iterator[Image]:
    """Its records, each with its split. Their features are unpacked into `scratch`."""
    import tensorflow as tf

    from wsgg.data import records

    for split in SPLITS:
        for path in sorted(folder.glob(_RECORDS.format(split))):
            for number, data in enumerate(tf.data.TFRecordDataset([str(path)]), 1):
                record = records.Record(data.numpy(), f"{path}: record {number}")
                labels, scores = record.detections() or ([], np.zeros(0))
                extractor = record.text(records.EXTRACTOR)
                found = Features(*record.all_proposals(), labels, scores.tolist(), extractor)
                graphs, boxed = record.text_graphs(), None
                if (boxes := record.node_boxes()) is not None:  # `Writer` put its copies last.
                    boxed = BoxedGraph(graphs[-1], boxes[-len(graphs[-1].nodes) :])
                    graphs = graphs[: len(graphs) // 2]
                annotations, name = record.annotations(), record.id()
                image = Image(
                    number if name is None else name,
                    record.name,
                    split,
                    record.text(records.FILE),
                    record.captions(),
                    [] if record.captions() else graphs,
                    annotations if annotations.words else None,
                    record.objects(),
                    features=scratch,
                    boxed=boxed,
                )
                features.save(scratch, scratch_name(image), found, "")
                yield image


def scratch_name(image: Image) -> str:
    """What its features are called among the unpacked ones. An id needn't be a safe name."""
    return extractors.digest([ascii(image.key).encode()])


def check_same_photo(old: Image, path: pathlib.Path | Dropped) -> None:
    """Refuses new features at `path` that aren't of the photo that had this name."""
    if isinstance(path, Dropped) or not old.features:
        return
    before = features.load(features.path_of(old.features, scratch_name(old)))
    now = features.load(path)
    if len(before.boxes) and len(now.boxes):
        is_same = pairwise_iou(before.boxes[:5], now.boxes).max(axis=1).mean() >= _SAME_BOXES
        if not is_same:
            raise UserError(
                f"{old.key.name}: the folder has another photo of this name; rename the new one"
            )


def keep_other_files(old: pathlib.Path, new: pathlib.Path) -> None:
    """Copies what a user has added to the folder, and the config, which they may have edited."""
    for entry in files.contents(old):
        if entry.name == "pipeline.pbtxt":
            count = len(list(old.glob("pipeline.earlier-*.pbtxt")))
            shutil.copy2(entry, new / f"pipeline.earlier-{count + 1}.pbtxt")
        elif not (entry.match(_RECORDS.format("*")) or (new / entry.name).exists()):
            (shutil.copytree if entry.is_dir() else shutil.copy2)(entry, new / entry.name)
