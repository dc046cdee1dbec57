"""From record files to batches. A training batch depends on the seed and the step alone."""

import functools
import os
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from wsgg.data import batches, detections, extractors, tasks
from wsgg.data.batches import Batch, Capacity, Example
from wsgg.data.records import EXTRACTOR, LABEL, SCORE, Record
from wsgg.data.scene_graphs import TextGraph
from wsgg.data.tfrecord import RecordFiles
from wsgg.data.vocabulary import Vocabulary
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.utils import limits
from wsgg.utils.errors import UserError
from wsgg.utils.threads import In, Out, map_ahead

_SAMPLE_SIZE = 512  # records
_PREFETCH_BYTES = 2**24


class Reader:
    """A reader's records, or the first `limit` of them."""

    def __init__(
        self, options: CaptionGraphReader, name: str, limit: int | None = None, task: str = ""
    ) -> None:
        """`task` is one of tasks.TITLES. SGCls and PredCls read every annotated box."""
        self.task = task
        if not options.input_pattern:
            raise UserError(f"config: {name} has no input_pattern")
        self.options = options
        self.name = name
        self.width = options.feature_dimensions + detections.WIDTH * options.detections
        self.files = RecordFiles(options.input_pattern)
        self._count = min(len(self.files), limit or len(self.files))

    def __len__(self) -> int:
        return self._count

    def record(self, index: int) -> Record:
        return Record(*self.files.read(index))

    def proposals(self, record: Record) -> tuple[np.ndarray, np.ndarray]:
        return self._proposals(record, self.options.max_n_proposal)

    def _proposals(self, record: Record, most: int) -> tuple[np.ndarray, np.ndarray]:
        if self.options.extractor:
            extractors.check(record.text(EXTRACTOR), self.options.extractor, record.name)
        boxes, features = record.proposals(self.options.feature_dimensions, most)
        if not self.options.detections:
            return boxes, features
        if found := record.detections():
            return boxes, detections.join(features, found[0][:most], found[1][:most])
        if self.task not in tasks.WITH_BOXES:
            record.refuse(
                f"lacks {LABEL} or {SCORE} for its proposals, and the model reads those; "
                "if they are annotated boxes, give --task=sgcls"
            )
        return boxes, detections.join(features)

    def sample(self) -> list[int]:
        """The indices of some records, evenly spread."""
        return np.linspace(0, len(self) - 1, min(len(self), _SAMPLE_SIZE), dtype=int).tolist()

    def has_detections(self) -> bool:
        """Whether a sample of the records has proposals, all with labels and scores."""
        found = [self.record(index).detections() for index in self.sample()]
        return all(found) and any(each and each[0] for each in found)

    def decode(
        self, decode: Callable[..., Out], size: int, words: Vocabulary | None = None
    ) -> Iterator[tuple[list[Record], Out]]:
        """Applies a model to every record once, `size` at a time, the last batch padded.

        It gets `Proposals` and, for SGCls and PredCls, names [B, N] as ids of `words`: 0 for one
        that isn't told.
        """

        def read_and_decode(indices: Sequence[int]) -> tuple[list[Record], Out]:
            records = [self.record(index) for index in indices]
            images = [self._given(record) for record in records]
            most = max(len(boxes) for boxes, _, _ in images)
            usual = self.options.max_n_proposal  # Only annotated boxes can be more.
            padded = batches.proposal_size(most, usual if most <= usual else limits.PROPOSALS)
            shape = size, padded, self.width
            proposals = batches.pad_proposals([image[:2] for image in images], shape)
            if not (self.task in tasks.WITH_BOXES and words):
                return records, decode(proposals)
            ids = np.zeros(shape[:2], np.int32)
            for row, (_, _, names) in enumerate(images):
                ids[row, : len(names)] = [words.id(name) for name in names]
            return records, decode(proposals, ids)

        # Several at once: much of decoding is serial, as is all that Python does around it.
        return map_ahead(read_and_decode, self.spans(size), depth=3, threads=3)

    def _given(self, record: Record) -> tuple[np.ndarray, np.ndarray, Sequence[str]]:
        if self.task not in tasks.WITH_BOXES:
            return *self.proposals(record), []
        boxes, features = self._proposals(record, limits.PROPOSALS)
        annotated = record.annotations(), record.objects()
        rows, names = tasks.given(self.task, boxes, *annotated, record.name)
        return boxes[rows], features[rows], names

    def spans(self, size: int) -> Iterator[range]:
        return (range(len(self))[start : start + size] for start in range(0, len(self), size))

    def prefetch(
        self, read: Callable[[In], Out], requests: Iterable[In], images: int
    ) -> Iterator[Out]:
        """Maps `read`, which loads so many `images`, over `requests`, ahead of the consumer."""
        depth = max(2, int(_PREFETCH_BYTES / (images * self.files.mean_bytes)))
        depth = min(depth, 8, _bound(self.options.prefetch_buffer_size))
        threads = min(depth, (os.cpu_count() or 1) // 2, _bound(self.options.num_parallel_calls))
        return map_ahead(read, requests, depth, max(threads, 1))


def _bound(hint: int) -> int:
    return max(hint, 1) if hint >= 0 else 2**31


class TextBatches:
    """Batches of `images` images with one text graph each, drawn at random."""

    def __init__(
        self, reader: Reader, vocabulary: Vocabulary, parse_attributes: bool, images: int, seed: int
    ) -> None:
        self.reader = reader
        self._vocabulary = vocabulary
        self._parse_attributes = parse_attributes
        self._seed = seed
        # Two epochs' orders, as a batch can span both.
        self._order = functools.lru_cache(maxsize=2)(self._shuffle)

        sizes, self.sample_has_known_words = [], False
        for index in reader.sample():
            example = self._example(index, np.random.default_rng(index))
            sizes.append(batches.size_of(example))
            self.sample_has_known_words |= any(example.nodes)
        self.capacity = Capacity.estimate(np.array(sizes), images, reader.options.max_n_proposal)

    def shuffled(self, positions: Sequence[int]) -> Batch:
        """The images at these positions of an endless stream, shuffled anew each epoch."""
        places = (divmod(position, len(self.reader)) for position in positions)
        return self._batch([int(self._order(epoch)[place]) for epoch, place in places], positions)

    def unshuffled(self, indices: Sequence[int]) -> Batch:
        return self._batch(indices, indices)

    def _shuffle(self, epoch: int) -> np.ndarray:
        return np.random.default_rng([self._seed, 0, epoch]).permutation(len(self.reader))

    def _batch(self, indices: Sequence[int], positions: Sequence[int]) -> Batch:
        # A generator per position, so that the draws don't depend on how devices share a batch.
        examples = [
            self._example(index, np.random.default_rng([self._seed, 1, position]))
            for index, position in zip(indices, positions, strict=True)
        ]
        options = self.reader.options
        capacity = self.capacity.holding(examples, options.max_n_proposal)
        return batches.collate(examples, capacity, self.reader.width)

    def _example(self, index: int, rng: np.random.Generator) -> Example:
        record = self.reader.record(index)
        graphs = record.text_graphs() or [TextGraph()]
        graph = graphs[int(rng.random() * len(graphs))]
        boxes, features = self.reader.proposals(record)
        return batches.make_example(
            boxes, features, graph, self._vocabulary, self._parse_attributes, rng
        )
