"""Reading V1 checkpoints: tables whose first value lists the slices, and whose others hold one slice each."""

import collections

import numpy as np

from graphlift.formats.checkpoint import snappy
from graphlift.formats.checkpoint.reader import CheckpointReader, Piece, StoredTensor, data_loss
from graphlift.formats.checkpoint.slices import Region, slice_key
from graphlift.formats.checkpoint.table import Table
from graphlift.formats.protos import SavedTensorSlices
from graphlift.formats.tensor_proto import known_shape, stored_values


class SingleFileReader(CheckpointReader):
    """Reads a V1 checkpoint from its one file, or from all of its shards."""

    def __init__(self, pattern: str, paths: list[str]) -> None:
        super().__init__(pattern)
        self._tables: list[Table] = []
        for path in paths:
            with data_loss(f"Unable to open table file {path}"):
                self._add_table(Table(path))

    def _add_table(self, table: Table) -> None:
        self._tables.append(table)
        contents = table.get(b"")
        if contents is None:
            raise ValueError("it has no list of tensors")
        # In a V2 index this value is a header, which parses, but not as a list.
        listing = SavedTensorSlices.FromString(contents)
        if not listing.HasField("meta"):
            raise ValueError("it is not a V1 checkpoint")
        for meta in listing.meta.tensor:
            shape = known_shape(meta.shape)
            tensor = self.tensors.setdefault(meta.name, StoredTensor(meta.type, shape, []))
            if (tensor.enum, tensor.shape) != (meta.type, shape):
                raise ValueError(f"{meta.name} has another dtype or shape in another shard")
            for proto in meta.slice:
                source = (table, slice_key(meta.name, proto))
                tensor.pieces.append(Piece(Region.from_proto(proto, shape), source))

    def _check_stored(self, tensor: StoredTensor, pieces: list[Piece]) -> None:
        counts: collections.Counter[Table] = collections.Counter()
        for region, (table, _) in pieces:
            counts[table] += region.size
            # Each value takes at least a byte, before compression.
            if counts[table] > table.file.size * snappy.MAX_EXPANSION:
                raise ValueError(f"{table.file.path} is too small to hold {region}")

    def _read_piece(self, tensor: StoredTensor, piece: Piece) -> np.ndarray:
        region, (table, key) = piece
        saved = SavedTensorSlices.FromString(table.get(key) or b"")
        values = stored_values(saved.data.data, tensor.enum)
        if values.size != region.size:
            raise ValueError(f"{table.file.path} has {values.size} values for {region}")
        return values.reshape(region.shape)

    def close(self) -> None:
        """Let go of the files."""
        for table in self._tables:
            table.file.close()
