"""One of a config's readers: its records, and their proposals in batches."""

import contextlib
import functools
import itertools
from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np
import tensorflow as tf

from wsgg.data import batches, extractors, pipelines, record_parser, tasks
from wsgg.data.batches import Proposals
from wsgg.data.features import Features
from wsgg.data.record_files import RecordFiles
from wsgg.data.records import EXTRACTOR, LABEL, SCORE, Record
from wsgg.data.vocabulary import Vocabulary
from wsgg.protos.reader_pb2 import CaptionGraphReader
from wsgg.utils import limits
from wsgg.utils.errors import UserError
from wsgg.utils.threads import map_ahead


class RecordReader:
    """The records that `options` name, or the first `limit`. `name` is the reader's, for messages.

    `task` is one of `tasks.TITLES`, or "" for the records' own proposals. With `any_order`,
    `TextBatches` can shuffle them.
    """

    def __init__(
        self,
        options: CaptionGraphReader,
        name: str,
        limit: int = 0,
        task: str = "",
        any_order: bool = False,
    ) -> None:
        if not options.input_pattern:
            raise UserError(f"config: {name} has no input_pattern")
        self.options, self.task = options, task
        self.files = RecordFiles(options.input_pattern, limit, any_order)

    def __len__(self) -> int:
        return len(self.files)

    def __iter__(self) -> Iterator[Record]:
        chunks = self.files.in_order().batch(16).as_numpy_iterator()
        return self._named(itertools.chain.from_iterable(chunks), itertools.count())

    def at(self, indices: Sequence[int]) -> Iterator[Record]:
        """The records at these indices."""
        found = self.files.at(tf.constant(indices, tf.int32))
        return self._named(found.as_numpy_iterator(), indices)

    def proposals(self, record: Record, most: int = 0) -> Features:
        """A record's first `most` proposals, by default as many as the reader keeps."""
        most = most or self.options.max_n_proposal
        extractors.check(record.text(EXTRACTOR), self.options.extractor, record.name)
        boxes, features = record.proposals(self.options.feature_dimensions, most)
        if not self.options.detections:
            return Features(boxes, features)
        if found := record.detections():
            return Features(boxes, features, found[0][:most], found[1][:most].tolist())
        if self.task not in tasks.WITH_BOXES:
            record.refuse(
                f"lacks {LABEL} or {SCORE} for its proposals, and the model reads those; "
                "if they are annotated boxes, give --task=sgcls"
            )
        return Features(boxes, features)

    def decode[Decoded](
        self, decode: Callable[..., Decoded], size: int, words: Vocabulary
    ) -> Iterator[tuple[list[Record], Decoded]]:
        """Applies a model to every record once, `size` at a time, the last batch padded.

        `decode` gets `Proposals` and, for SGCls and PredCls, the boxes' names: int32 [B, N] of
        `words`, with 0 for one that isn't told.
        """
        if self.task in tasks.WITH_BOXES:
            inputs = self._annotated_boxes(size, words)
        else:
            inputs = self._own_proposals(size)
        # Several at once, as much of decoding is serial.
        return map_ahead(lambda each: (each[0], decode(*each[1:])), inputs, depth=3, threads=3)

    @contextlib.contextmanager
    def naming_bad_records(
        self, indices: Callable[[], Sequence[int]], with_text: bool
    ) -> Iterator[None]:
        """Around a request for a batch. If it fails, its records, `indices()`, are looked into."""
        try:
            yield
        except tf.errors.InvalidArgumentError as error:
            for record in self.at(indices()):
                self.proposals(record)
                if with_text:
                    record.text_graphs()
                    record.node_boxes()
            first = self.files.name(indices()[0])
            raise UserError(f"{first}, or another of its batch: {error.message}") from error
        except (tf.errors.DataLossError, tf.errors.NotFoundError) as error:
            problem = f"the records have changed while they were read: {error.message}"
            raise UserError(f"{self.files.paths[0]}: {problem}") from error

    def spans(self, size: int) -> Iterator[range]:
        """The indices of each batch of `size` records, in order."""
        return (range(len(self))[start : start + size] for start in range(0, len(self), size))

    def _own_proposals(self, size: int) -> Iterator[tuple]:
        def parse(serialized: tf.Tensor) -> tuple[tf.Tensor, Proposals]:
            return serialized, record_parser.parse_proposals(serialized, self.options, size)

        dataset = self.files.in_order().batch(size).with_options(pipelines.plain_options())
        parsed = iter(dataset.map(pipelines.as_written(parse)).prefetch(1))
        for span in self.spans(size):
            with self.naming_bad_records(functools.partial(list, span), with_text=False):
                serialized, proposals = next(parsed)
            yield list(self._named(serialized.numpy(), span)), proposals

    def _annotated_boxes(self, size: int, words: Vocabulary) -> Iterator[tuple]:
        waiting = iter(self)
        while batch := list(itertools.islice(waiting, size)):
            found, told = [], []
            for record in batch:
                own = self.proposals(record, limits.PROPOSALS)
                annotated = record.annotations(), record.objects()
                rows, names = tasks.given(self.task, own.boxes, *annotated, record.name)
                found.append(batches.select(own, rows))
                told.append([words.id(name) for name in names])
            most = max(map(len, told))
            usual = batches.proposal_sizes(self.options.max_n_proposal)
            padded = next(n for n in usual + batches.proposal_sizes(limits.PROPOSALS) if n >= most)
            ids = np.zeros((size, padded), np.int32)
            for image, own_ids in enumerate(told):
                ids[image, : len(own_ids)] = own_ids
            yield batch, batches.stack(found, size, padded), ids

    def _named(self, serialized: Iterable[bytes], indices: Iterable[int]) -> Iterator[Record]:
        both = zip(serialized, indices, strict=False)
        return (Record(data, self.files.name(index)) for data, index in both)
