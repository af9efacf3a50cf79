"""Writing V2 checkpoints, one tensor at a time, without ever endangering the one before."""

import itertools
import os
import threading
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from graphlift.formats import errors, files
from graphlift.formats.checkpoint import varints
from graphlift.formats.checkpoint.bundle import (
    HEADER_KEY,
    VERSION,
    data_path,
    data_paths,
    index_path,
    lengths_checksum,
)
from graphlift.formats.checkpoint.slices import Region, slice_key
from graphlift.formats.checkpoint.table import write_table
from graphlift.formats.checksums import extend_crc32c, mask
from graphlift.formats.file_systems import Path, PendingFile, as_path, discard, os_errors
from graphlift.formats.protos import BundleEntryProto, BundleHeaderProto
from graphlift.formats.tensor_proto import as_bytes, as_stored_array, from_numpy_dtype, to_shape_proto

# Two threads that save to one prefix must not mix their renames.
_RENAMING = threading.Lock()


class BundleWriter:
    """A context manager whose tensors become the checkpoint at `prefix` if its block ends well.

    Wherever the process stops, `prefix` holds the whole old checkpoint or the whole new one.
    """

    def __init__(self, prefix: Path, num_shards: int = 1) -> None:
        self._prefix = as_path(prefix)
        self._num_shards = num_shards
        self._entries: dict[bytes, Any] = {}
        self._pending: list[PendingFile] = []  # the shards, then the indexes

    def __enter__(self) -> Self:
        try:
            files.makedirs(os.path.dirname(self._prefix))
            for shard in range(self._num_shards):
                self._pending.append(PendingFile(data_path(self._prefix, shard, self._num_shards)))
        except BaseException:
            self._abandon()
            raise
        return self

    def __exit__(self, kind: type | None, *details: object) -> None:
        try:
            if kind is None:
                self._commit()
        finally:
            self._abandon()

    def _abandon(self) -> None:
        for file in self._pending:
            file.abandon()

    def _refuse(self, name: str, reason: object) -> errors.OpError:
        return errors.InvalidArgumentError(None, None, f"Cannot save {name!r} to {self._prefix}: {reason}")

    def add(
        self,
        name: str,
        value: Any,
        *,
        full_shape: Sequence[int] | None = None,
        offset: Sequence[int] | None = None,
        shard: int = 0,
    ) -> None:
        """Write out a tensor or, given `full_shape` and `offset`, one slice of it. `value` is not kept."""
        if not name or name.startswith("\0"):
            raise self._refuse(name, "the format reserves this name")
        array, key = as_stored_array(value), name.encode()
        full_shape = array.shape if full_shape is None else tuple(map(int, full_shape))
        try:
            region = Region.inside(full_shape, [0] * array.ndim if offset is None else offset, array.shape)
        except ValueError as error:
            raise self._refuse(name, error) from None
        if region.shape == full_shape:
            return self._write(name, key, array, shard)
        described = BundleEntryProto(dtype=from_numpy_dtype(array.dtype), shape=to_shape_proto(full_shape))
        whole = self._entries.get(key, described)
        if whole is not described and not (
            whole.slices and whole.dtype == described.dtype and whole.shape == described.shape
        ):
            raise self._refuse(name, f"{region} does not fit what is already saved under this name")
        self._write(name, slice_key(name, region.to_proto()), array, shard)
        whole.slices.append(region.to_proto())
        self._entries[key] = whole

    def _write(self, name: str, key: bytes, array: np.ndarray, shard: int) -> None:
        if key in self._entries:
            raise self._refuse(name, "Adding duplicate key")
        file = self._pending[shard]
        crc, head, body = 0, b"", array.reshape(-1)
        if array.dtype == object:
            strings = [as_bytes(text) for text in body]
            lengths = [len(text) for text in strings]
            crc, guard = lengths_checksum(lengths)
            head = b"".join(map(varints.encode, lengths)) + guard
            body = np.frombuffer(b"".join(strings), np.uint8)
        body = body.view(np.uint8)
        with os_errors(file.path):
            start = file.stream.tell()
            file.stream.write(head)
            file.stream.write(body.data)
        self._entries[key] = BundleEntryProto(
            dtype=from_numpy_dtype(array.dtype),
            shape=to_shape_proto(array.shape),
            shard_id=shard,
            offset=start,
            size=len(head) + len(body),
            crc32c=mask(extend_crc32c(crc, body)),
        )

    def _index(self, num_shards: int) -> PendingFile:
        header = BundleHeaderProto(num_shards=num_shards, version={"producer": VERSION})
        entries = {HEADER_KEY: header, **self._entries}
        file = PendingFile(index_path(self._prefix))
        self._pending.append(file)
        with os_errors(file.path):
            write_table(file.stream, {key: entry.SerializeToString() for key, entry in entries.items()})
        file.finish()
        return file

    def _commit(self) -> None:
        shards = list(self._pending)
        for shard in shards:
            shard.finish()
        index = self._index(len(shards))
        with _RENAMING:
            stale = set(data_paths(self._prefix))
            final = {shard.path for shard in shards}
            if stale & final:
                stale |= self._switch_to_aliases(shards, stale)
            for shard in shards:
                shard.publish()
            index.publish()
            for path in stale - final:
                discard(path)

    def _switch_to_aliases(self, shards: list[PendingFile], taken: set[str]) -> set[str]:
        """Make the new checkpoint current under other data file names, which frees the usual ones.

        An index and its data cannot be replaced in one step, but the names of the data files depend on the
        index's count of shards, and a shard that holds nothing is never opened. So an index with a higher
        count switches to other files in one rename, in a way that TensorFlow reads too.
        """
        counts = {int(path[-5:]) for path in taken}
        count = next(count for count in itertools.count(len(shards) + 1) if count not in counts)
        aliases = [data_path(self._prefix, number, count) for number in range(len(shards))]
        index = self._index(count)
        try:
            for shard, alias in zip(shards, aliases):
                shard.duplicate(alias)
        except BaseException:
            for alias in aliases:
                discard(alias)
            raise
        index.publish()
        return set(aliases)
