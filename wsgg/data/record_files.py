"""TFRecord files as tf.data sources, in their own order or in any other.

An index of offsets takes the place of a shuffle buffer: memory stays flat, any step's batch can be
read without the ones before it, and one large shard divides among workers.
"""

import bisect
import collections
import contextlib
import gzip
import logging
import re
import shutil
import tempfile
import weakref
import zlib
from collections.abc import Sequence
from typing import IO, Any, NamedTuple

import numpy as np
import tensorflow as tf

from wsgg.data import pipelines
from wsgg.utils import files, progress, remote
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)
_FRAME = 16  # bytes around each record: its length, and two checksums
_BUFFER = 2**18  # bytes, for reading in order


class _Shard(NamedTuple):
    path: str  # for messages
    source: str  # what TensorFlow opens: the path, or a temporary copy
    offsets: np.ndarray  # of each record in the source, then of their end


class RecordFiles:
    """The records of the files that match `patterns`, in order of pattern and then of name.

    Making one reads through them, or through the first `limit`, and refuses a damaged file. For
    `at`, ask for `any_order`: remote files are then copied, as each seek would be a request.
    """

    def __init__(self, patterns: Sequence[str], limit: int = 0, any_order: bool = False) -> None:
        self.paths = _match(patterns)
        self._copies: IO[bytes] | None = None
        self._shards: list[_Shard] = []
        self._starts = [0]
        for path in progress.counted(self.paths, len(self.paths), "record files"):
            if not limit or len(self) < limit:
                shard = self._index(path, limit - len(self) if limit else -1, any_order)
                self._shards.append(shard)
                self._starts.append(len(self) + len(shard.offsets) - 1)
        if not len(self):
            raise UserError(f"{', '.join(patterns)}: there are no records")
        self._sources = tf.constant([shard.source for shard in self._shards])
        self._offsets = tf.constant(np.concatenate([shard.offsets[:-1] for shard in self._shards]))

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def mean_bytes(self) -> float:
        """The size of a record, on average."""
        return sum(shard.offsets[-1] - shard.offsets[0] for shard in self._shards) / len(self)

    def name(self, index: int) -> str:
        """A record's file and its number there, for messages."""
        number = bisect.bisect_right(self._starts, index) - 1
        return f"{self._shards[number].path}: record {index - self._starts[number] + 1}"

    def in_order(self) -> tf.data.Dataset:
        """Each record's bytes."""
        firsts = np.array([shard.offsets[0] for shard in self._shards])
        return _runs(self._sources, firsts, np.diff(self._starts), _BUFFER)

    def at(self, indices: tf.Tensor) -> tf.data.Dataset:
        """The bytes of the records at these int32 indices."""
        shards = tf.searchsorted(self._starts[1:], indices, "right")
        offsets = tf.gather(self._offsets, indices)
        return _runs(tf.gather(self._sources, shards), offsets, tf.ones_like(offsets), buffer=0)

    def _index(self, path: str, limit: int, any_order: bool) -> _Shard:
        """A file's first `limit` records, or for -1 all."""
        with files.reading(path, "records"), remote.as_path(path).open("rb") as file:
            is_gzip = _is_gzip(file.read(2**16))
        is_direct = remote.tensorflow_reads(path) and not (any_order and remote.is_uri(path))
        if is_direct and not is_gzip:
            source, start, end = path, 0, tf.io.gfile.stat(path).length
        else:
            source, start, end = self._copy(path, is_gzip)

        try:
            lengths = _lengths(source, start, limit).numpy()
        except tf.errors.DataLossError as error:
            raise _damage(path, source, start, "truncated" in error.message) from error
        except tf.errors.OpError as error:
            raise UserError(f"{path}: can't read the records: {error.message}") from error
        offsets = np.cumsum(np.concatenate([[start], lengths + _FRAME]))
        if len(lengths) != limit and offsets[-1] != end:  # TensorFlow passes over a cut end.
            raise _damage(path, source, start, is_cut=True)
        return _Shard(path, source, offsets)

    def _copy(self, path: str, is_gzip: bool) -> tuple[str, int, int]:
        """Appends a file, unpacked, to one that has no name, so even a kill leaves nothing behind.

        Returns how TensorFlow can open that, and where the copy starts and ends.
        """
        if not self._copies:
            self._copies = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._copies.close)
        start = self._copies.tell()
        try:
            with remote.as_path(path).open("rb") as file:
                unpacked = gzip.GzipFile(fileobj=file, mode="rb") if is_gzip else file
                shutil.copyfileobj(unpacked, self._copies, 2**22)
            self._copies.flush()
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UserError(f"{path}: the gzip file is truncated or damaged: {error}") from error
        except OSError as error:
            raise UserError(
                f"{path}: can't be copied to {tempfile.gettempdir()} (set TMPDIR): {error}"
            ) from error
        return f"/dev/fd/{self._copies.fileno()}", start, self._copies.tell()


def _runs(sources: Any, offsets: Any, counts: Any, buffer: int) -> tf.data.Dataset:
    """From each source, so many records from a byte offset on, or for -1 all."""

    def run(source: tf.Tensor, offset: tf.Tensor, count: tf.Tensor) -> tf.data.Dataset:
        # tf.data.TFRecordDataset takes no offset. Its operation does, though only in a function.
        variant = tf.raw_ops.TFRecordDatasetV2(
            filenames=[source], compression_type="", buffer_size=buffer, byte_offsets=[offset]
        )
        return tf.data.experimental.from_variant(variant, tf.TensorSpec([], tf.string)).take(count)

    offsets, counts = (tf.convert_to_tensor(each, tf.int64) for each in (offsets, counts))
    runs = tf.data.Dataset.from_tensor_slices((sources, offsets, counts))
    return runs.flat_map(pipelines.as_written(run))


@tf.function(
    input_signature=[tf.TensorSpec([], kind) for kind in (tf.string, tf.int64, tf.int64)],
    autograph=False,
)
def _lengths(source: tf.Tensor, start: tf.Tensor, count: tf.Tensor) -> tf.Tensor:
    """Each record's size in bytes. Reading them all also checks their checksums."""
    lengths = _runs([source], [start], [count], _BUFFER).batch(16).map(tf.strings.length).unbatch()
    return (
        tf.data.Dataset.from_tensors(0).concatenate(lengths).batch(2**31).get_single_element()[1:]
    )


def _is_gzip(start: bytes) -> bool:
    """By more than its first bytes, with which a plain file's first length can begin too."""
    try:
        zlib.decompressobj(wbits=31).decompress(start)
    except zlib.error:
        return False
    return len(start) > 2


def _damage(path: str, source: str, start: int, is_cut: bool) -> UserError:
    """Names the first record that can't be read."""
    good = 0
    with contextlib.suppress(tf.errors.DataLossError):
        for _ in _runs([source], [start], [-1], _BUFFER):
            good += 1
    if not good:
        return UserError(f"{path}: isn't a TFRecord file, or its first record is damaged")
    return UserError(f"{path}: record {good + 1} is {'truncated' if is_cut else 'damaged'}")


def _match(patterns: Sequence[str]) -> list[str]:
    paths = files.match(patterns)
    shards = (re.fullmatch(r"(.*)-\d+-of-(\d+)", path) for path in paths)
    for (stem, total), count in collections.Counter(m.groups() for m in shards if m).items():
        if count < int(total):
            _log.warning("Reading only %d of the %d shards of %s", count, int(total), stem)
    return paths
