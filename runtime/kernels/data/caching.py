"""The kernel that keeps the first whole pass over a dataset, in memory or in a file."""

from __future__ import annotations

from typing import BinaryIO

import numpy as np

from graphlift.formats import errors, files, records
from graphlift.formats.errors import OpError
from graphlift.formats.file_systems import as_path, atomic_write, os_errors
from graphlift.formats.tensor_proto import from_tensor_proto, tensor_pb2, to_tensor_proto
from graphlift.frontend.graph.composites import SparseTensorValue
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.data.recipes import Element, Pass, Recipe, Stream

_SUFFIX = ".elements"
_DENSE, _SPARSE = b"d", b"s"


def _write(stream: BinaryIO, element: Element) -> None:
    """One record with a letter for the kind of each component, and then a TensorProto for each array."""
    if any(not isinstance(part, np.ndarray | SparseTensorValue) for part in element):
        raise errors.UnimplementedError(None, None, "Only dense and sparse tensors can be cached in a file")
    sparse = [isinstance(part, SparseTensorValue) for part in element]
    stream.write(records.frame(b"".join(_SPARSE if flag else _DENSE for flag in sparse)))
    for part, flag in zip(element, sparse):
        for array in part if flag else [part]:
            stream.write(records.frame(to_tensor_proto(array).SerializeToString()))


def _read(path: str) -> Stream:
    stored = records.read_records(path)

    def array() -> Array:
        if (record := next(stored, None)) is None:
            raise errors.DataLossError(None, None, f"The cache {path} ends within an element")
        return from_tensor_proto(tensor_pb2.TensorProto.FromString(record))

    for kinds in stored:
        yield [SparseTensorValue(array(), array(), array()) if k in _SPARSE else array() for k in kinds]


def _in_file(source: Recipe, path: str) -> Recipe:
    def items(run: Pass) -> Stream:
        if files.exists(path):
            yield from _read(path)
            return
        with os_errors(path), atomic_write(path) as stream:
            for item in source.open(run):
                if not isinstance(item, OpError):
                    _write(stream, item)
                yield item

    return Recipe(items, source.length)


@rule("CacheDataset")
def cache(source: Recipe, filename: Array) -> Recipe:
    if filename.item():
        return _in_file(source, as_path(filename.item()) + _SUFFIX)

    def record(run: Pass) -> Stream:
        seen = []
        for item in source.items(run):
            if not isinstance(item, OpError):
                seen.append(item)
            yield item
        run.memory[record] = seen

    def items(run: Pass) -> Stream:
        return iter(run.memory[record]) if record in run.memory else record(run)

    return Recipe(items, source.length, source.table)
