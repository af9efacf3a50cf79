"""Kernels that write and read checkpoints."""

from __future__ import annotations

import os

import numpy as np

from graphlift.formats import errors, files
from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.checkpoint.bundle import data_paths, index_path
from graphlift.formats.checkpoint.bundle_writer import BundleWriter
from graphlift.formats.checkpoint.reader import CheckpointReader
from graphlift.formats.tensor_proto import dtype_name
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.shapes import describe
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.ops.checkpoints import Slice
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.lowering.registry import Array, rule
from graphlift.runtime.kernels.lookup import vocabulary_lines


def check_fit(reader: CheckpointReader, name: str, box: Slice, dtype: DType, shape: TensorShape) -> None:
    """Raise unless the checkpoint has a tensor of this name, whose `box` is of this dtype and shape."""
    stored = reader.describe(name)
    if stored.enum != int(dtype):
        problem = (
            f"expected dtype {dtype_name(int(dtype))} does not equal original dtype {dtype_name(stored.enum)}"
        )
    elif box.full_shape not in (None, stored.shape):
        problem = (
            f"the full shape {describe(box.full_shape)} does not match the stored {describe(stored.shape)}"
        )
    elif not shape.is_compatible_with(box.shape or stored.shape):
        problem = (
            "Assign requires shapes of both tensors to match. "
            f"lhs shape= {describe(shape.sizes)} rhs shape= {describe(box.shape or stored.shape)}"
        )
    else:
        return
    raise errors.InvalidArgumentError(None, None, f"Cannot restore {name} from {reader.prefix}: {problem}")


def _keys(names: Array, slices: Array) -> list[tuple[str, Slice]]:
    return [(n.decode(), Slice.parse(s.decode())) for n, s in zip(names.flat, slices.flat, strict=True)]


@rule("SaveV2")
def save(prefix: Array, names: Array, slices: Array, tensors: list[Array]) -> None:
    with BundleWriter(prefix.item()) as writer:
        for (name, box), value in zip(_keys(names, slices), tensors, strict=True):
            if box.shape not in (None, value.shape):
                raise ValueError(
                    f"The slice of {name} has shape {box.shape}, but its value has {value.shape}"
                )
            writer.add(name, value, full_shape=box.full_shape, offset=box.offset)


@rule("RestoreV2")
def restore(
    prefix: Array, names: Array, slices: Array, *, dtypes: tuple[DType, ...], op: Operation
) -> list[Array]:
    keys = _keys(names, slices)
    with open_checkpoint(prefix.item()) as reader:
        for (name, box), dtype, output in zip(keys, dtypes, op.outputs):
            check_fit(reader, name, box, dtype, output.shape)
        return [reader.read(name, box.offset, box.shape) for name, box in keys]


@rule("MergeV2Checkpoints")
def merge(prefixes: Array, destination: Array, *, delete_old_dirs: bool) -> None:
    sources, target = [os.fsdecode(prefix) for prefix in prefixes.flat], os.fsdecode(destination.item())
    with BundleWriter(target, len(sources)) as writer:
        for shard, source in enumerate(sources):
            with open_checkpoint(source) as reader:
                for name, stored in reader.tensors.items():
                    for (offset, shape), _ in stored.pieces:
                        value = reader.read(name, offset, shape)
                        writer.add(name, value, full_shape=stored.shape, offset=offset, shard=shard)
    for source in set(sources) - {target}:
        for path in [index_path(source), *data_paths(source)]:
            files.remove(path)
        folder = os.path.dirname(source)
        if delete_old_dirs and folder and not files.listdir(folder):
            files.rmtree(folder)


def old_places(new_path: str, new_size: int, old_path: str, old_size: int) -> Array:
    """For each word of a new vocabulary, its place in an old one, or -1."""
    old = vocabulary_lines(old_path, old_size)
    places = {word: place for place, word in enumerate(old)}
    if len(places) < len(old):
        raise errors.FailedPreconditionError(None, None, f"A word is listed twice in {old_path}")
    return np.array([places.get(word, -1) for word in vocabulary_lines(new_path, new_size)], np.int64)


@rule("GenerateVocabRemapping")
def vocabulary_places(
    new: Array, old: Array, *, new_vocab_offset: int, num_new_vocab: int, old_vocab_size: int
) -> tuple[Array, Array]:
    end = new_vocab_offset + num_new_vocab
    places = old_places(os.fsdecode(new.item()), end, os.fsdecode(old.item()), old_vocab_size)[
        new_vocab_offset:
    ]
    return places, np.sum(places >= 0)


@rule("LoadAndRemapMatrix")
def load_remapped(
    prefix: Array, name: Array, rows: Array, columns: Array, fresh: Array, *, num_rows: int, num_cols: int
) -> Array:
    with open_checkpoint(prefix.item()) as reader:
        old = reader.read(name.item().decode())
    if old.ndim != 2 or old.dtype != fresh.dtype:
        raise ValueError(
            f"Expected a matrix of {fresh.dtype}, but found {old.dtype} of {describe(old.shape)}"
        )
    columns = columns if columns.size else np.arange(old.shape[1])
    if (len(rows), len(columns)) != (num_rows, num_cols):
        raise ValueError(f"{len(rows)} rows and {len(columns)} columns do not make [{num_rows},{num_cols}]")
    is_old = (rows >= 0)[:, None] & (columns >= 0)
    if fresh.size != is_old.size - is_old.sum():
        raise ValueError(
            f"{is_old.size - is_old.sum()} entries are missing, but {fresh.size} values are given"
        )
    matrix = old[np.ix_(rows, columns)]
    matrix[~is_old] = fresh.ravel()
    return matrix
