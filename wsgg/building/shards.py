"""Writing the records. A shard is one unit of work, in this process or on Apache Beam.

tensorflow-datasets sets the shards' number and names, and describes them. Its own writers aren't
used: they hold a shard or more in memory, and encode features one Python float at a time.
"""

import collections
import contextlib
import dataclasses
import itertools
import pathlib
import pickle
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_datasets as tfds
from tensorflow_datasets.core.utils import shard_utils

from wsgg.building.staging import Staging
from wsgg.building.tally import Tally
from wsgg.data import features, records
from wsgg.data.scene_graphs import NO_TRIPLES
from wsgg.parsing.english import NotEnglish
from wsgg.parsing.inflection import Inflections
from wsgg.parsing.parser import Parser
from wsgg.utils import beam, progress
from wsgg.utils.errors import UserError
from wsgg.utils.threads import finish

DESCRIPTION = "Proposals, text graphs and annotated triples, for wsgg."
_UNKNOWN = "an unknown detector"


class Shard(NamedTuple):
    """One file of records to write."""

    split: str
    span: range  # of the split's images
    path: pathlib.Path


class Spelling(NamedTuple):
    """How text graphs' words are respelled: see `Inflections`."""

    targets: Sequence[str]
    for_all: bool  # whether every graph's words are matched to the targets
    tidy: bool  # whether parsed captions' are, and take their natural forms


@dataclasses.dataclass
class Writer:
    """Turns staged images into records. It can be pickled, to be sent to Beam's workers."""

    staging: pathlib.Path
    parser: Parser
    width: int
    extractor: str  # of the feature files
    recorded_extractor: str
    max_proposals: int | None
    spelling: Spelling

    def write(self, shard: Shard) -> Iterator[None]:
        """Writes a shard, and yields after each image so that progress can be shown.

        Its tally goes to a file, as it may be written in another process.
        """
        tally, (targets, for_all, tidy) = Tally(), self.spelling
        of_given = Inflections(targets) if for_all else None
        of_parsed = Inflections(targets, tidy=True) if tidy else of_given
        with (
            contextlib.closing(Staging(self.staging)) as staging,
            tf.io.TFRecordWriter(str(shard.path)) as file,
        ):
            rows = staging.images(shard.split, shard.span)
            with_graphs = self.parser.stream(rows, lambda row: row[1].captions)
            for (position, image, path), parsed in with_graphs:
                graphs = parsed or image.graphs
                inflections = of_parsed if image.is_parsed else of_given
                graphs = [inflections.apply(graph) for graph in graphs] if inflections else graphs
                # A corrected graph is drawn as often as all of its photo's captions together.
                boxed = [image.boxed] * max(len(graphs), 1) if image.boxed else []
                unboxed = np.zeros((sum(len(graph.nodes) for graph in graphs), 4))
                node_boxes = (
                    np.vstack([unboxed, *(each.boxes for each in boxed)]) if boxed else None
                )
                found = features.load(path, self.max_proposals, self.width)
                if found.extractor != self.extractor:
                    own, others = found.extractor or _UNKNOWN, self.extractor or _UNKNOWN
                    raise UserError(f"{path}: is from {own}, and other images' from {others}")
                is_number = isinstance(image.id, int) and abs(image.id) < 2**63
                record = records.serialize(
                    int(image.id) if is_number else position,
                    found.boxes,
                    found.features,
                    [*graphs, *(each.graph for each in boxed)],
                    image.annotations or NO_TRIPLES,
                    objects=image.objects,
                    captions=[*(image.captions or [""] * len(graphs)), *[""] * len(boxed)],
                    labels=found.labels,
                    scores=found.scores,
                    name="" if is_number else str(image.id),
                    file=image.file,
                    extractor=self.recorded_extractor,
                    node_boxes=node_boxes,
                )
                file.write(record)
                tally.add(image, graphs, len(found.boxes))
                tally.totals["foreign"] += sum(isinstance(each, NotEnglish) for each in parsed)
                yield
        self._tally_path(shard).write_bytes(pickle.dumps(tally))

    def tallies(self, shards: Sequence[Shard]) -> dict[str, Tally]:
        """Each split's tally, added up from its written shards."""
        totals: dict[str, Tally] = collections.defaultdict(Tally)
        for shard in shards:
            totals[shard.split].merge(pickle.loads(self._tally_path(shard).read_bytes()))
        return dict(totals)

    def _tally_path(self, shard: Shard) -> pathlib.Path:
        return self.staging.with_name(f"{shard.path.name}.tally")


def plan(folder: pathlib.Path, sizes: Mapping[str, int], record_bytes: int) -> list[Shard]:
    """Divides each split into shards, from its number of images and the size of a record."""
    shards = []
    for split, size in sizes.items():
        count = shard_utils.ShardConfig().get_number_shards(size * record_bytes, size)
        paths = _template(folder, split).sharded_filepaths(count)
        cuts = itertools.pairwise(size * number // count for number in range(count + 1))
        shards += [
            Shard(split, range(*cut), pathlib.Path(path))
            for cut, path in zip(cuts, paths, strict=True)
        ]
    return shards


def write(writer: Writer, shards: Sequence[Shard], beam_options: str | None) -> dict[str, Tally]:
    """Writes all shards, on Beam if it has options, and returns each split's tally."""
    try:
        if beam_options:
            beam.for_each(lambda shard: finish(writer.write(shard)), shards, beam_options)
        else:
            images = itertools.chain.from_iterable(map(writer.write, shards))
            finish(progress.counted(images, sum(len(shard.span) for shard in shards)))
    except tf.errors.OpError as error:
        raise UserError(f"the records can't be written: {error.message}") from error
    return writer.tallies(shards)


def schema() -> tfds.features.FeaturesDict:
    """A record's keys and types, as tensorflow-datasets describes them."""
    return tfds.features.FeaturesDict(
        {
            key: tfds.features.Tensor(shape=() if key in records.SCALARS else (None,), dtype=kind)
            for key, kind in records.TYPES.items()
        }
    )


def describe(folder: pathlib.Path, shards: Sequence[Shard]) -> None:
    """Writes what `tfds.builder_from_directory` reads."""
    splits = []
    for split, group in itertools.groupby(shards, lambda shard: shard.split):
        lengths, sizes = zip(*((len(s.span), s.path.stat().st_size) for s in group), strict=True)
        splits.append(tfds.core.SplitInfo(split, list(lengths), sum(sizes)))
    tfds.folder_dataset.write_metadata(
        data_dir=folder,
        features=schema(),
        split_infos=splits,
        version="1.0.0",
        description=DESCRIPTION,
        check_data=False,
    )


def _template(folder: pathlib.Path, split: str) -> tfds.core.ShardedFileTemplate:
    return tfds.core.ShardedFileTemplate(
        data_dir=folder, dataset_name="wsgg", split=split, filetype_suffix="tfrecord"
    )
