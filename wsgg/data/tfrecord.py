"""Random access to TFRecord files.

An index of offsets takes the place of a shuffle buffer: memory stays flat, any step's batch can be
read without the ones before it, and one large shard divides among workers.
"""

import array
import bisect
import collections
import contextlib
import gzip
import logging
import os
import re
import shutil
import struct
import tempfile
import weakref
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, NamedTuple

import google_crc32c

from wsgg.utils import files
from wsgg.utils.errors import UserError

_log = logging.getLogger(__name__)
_HEADER = struct.Struct("<QI")  # the data's length, and the length's checksum
_FOOTER_SIZE = 4  # the data's checksum


class _Shard(NamedTuple):
    path: str
    offsets: array.array  # of each record, then of the end
    unpacked: bool  # whether the offsets are into the temporary file


class RecordFiles:
    """The records of all files that match `patterns`, in order of pattern, then of file name."""

    def __init__(self, patterns: Sequence[str]) -> None:
        self._unpacked: IO[bytes] | None = None
        self._shards = [self._index(path) for path in _match(patterns)]
        self._starts = [0]
        for shard in self._shards:
            self._starts.append(self._starts[-1] + len(shard.offsets) - 1)
        if not len(self):
            raise UserError(f"{', '.join(patterns)}: there are no records")

    def __len__(self) -> int:
        return self._starts[-1]

    @property
    def paths(self) -> list[str]:
        return [shard.path for shard in self._shards]

    @property
    def mean_bytes(self) -> float:
        return sum(shard.offsets[-1] - shard.offsets[0] for shard in self._shards) / len(self)

    def read(self, index: int) -> tuple[bytes, str]:
        """A record, and its name for messages. Safe to call from several threads."""
        number = bisect.bisect_right(self._starts, index) - 1
        shard, position = self._shards[number], index - self._starts[number]
        name = f"{shard.path}: record {position + 1}"
        start = shard.offsets[position] + _HEADER.size
        with self._open(shard.path, shard.unpacked) as descriptor:
            # One read: a second would make the kernel read ahead, for nothing.
            both = os.pread(descriptor, shard.offsets[position + 1] - start, start)
        data, checksum = both[:-_FOOTER_SIZE], both[-_FOOTER_SIZE:]
        if int.from_bytes(checksum, "little") != _checksum(data):
            raise UserError(f"{name} is damaged: its checksum is wrong")
        return data, name

    @contextlib.contextmanager
    def _open(self, path: str, unpacked: bool) -> Iterator[int]:
        if unpacked and self._unpacked:
            yield self._unpacked.fileno()
        else:
            with open(path, "rb", buffering=0) as file:
                yield file.fileno()

    def _index(self, path: str) -> _Shard:
        with open(path, "rb") as file:
            header = file.read(_HEADER.size)
        # A plain file's first length can begin with gzip's two bytes.
        unpacked = header.startswith(b"\x1f\x8b") and _length(header) is None
        offset, end = self._unpack(path) if unpacked else (0, os.path.getsize(path))
        offsets = array.array("q", [offset])
        with self._open(path, unpacked) as descriptor:
            while offset < end:
                length = _length(os.pread(descriptor, _HEADER.size, offset))
                if length is None and len(offsets) == 1:
                    raise UserError(f"{path}: isn't a TFRecord file")
                if length is None and offset + _HEADER.size <= end:
                    raise UserError(f"{path}: record {len(offsets)} is damaged: bad header")
                offset += _HEADER.size + (length or 0) + _FOOTER_SIZE
                if offset > end:
                    raise UserError(f"{path}: record {len(offsets)} is truncated")
                offsets.append(offset)
        return _Shard(path, offsets, unpacked)

    def _unpack(self, path: str) -> tuple[int, int]:
        """gzip can't seek. The temporary file has no name, so even a kill leaves nothing behind."""
        if not self._unpacked:
            self._unpacked = tempfile.TemporaryFile()  # noqa: SIM115
            weakref.finalize(self, self._unpacked.close)
        start = self._unpacked.tell()
        try:
            with gzip.open(path) as file:
                shutil.copyfileobj(file, self._unpacked, 2**20)
            self._unpacked.flush()
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise UserError(f"{path}: the gzip file is truncated or damaged: {error}") from error
        except OSError as error:
            raise UserError(
                f"{path}: can't be unpacked in {tempfile.gettempdir()} (set TMPDIR): {error}"
            ) from error
        return start, self._unpacked.tell()


def _match(patterns: Sequence[str]) -> list[str]:
    paths = files.match(patterns)
    shards = (re.fullmatch(r"(.*)-\d+-of-(\d+)", path) for path in paths)
    for (stem, total), count in collections.Counter(m.groups() for m in shards if m).items():
        if count < int(total):
            _log.warning("Reading only %d of the %d shards of %s", count, int(total), stem)
    return paths


def _length(header: bytes) -> int | None:
    if len(header) < _HEADER.size:
        return None
    length, checksum = _HEADER.unpack(header)
    return length if checksum == _checksum(header[:8]) else None


def _checksum(data: bytes) -> int:
    crc = google_crc32c.value(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF
