"""Ops that name, read and write whole files."""

from __future__ import annotations

import functools

from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike


def _of_scalars(*operands: Operand) -> Shape:
    for operand in operands:
        operand.scalar("each input")
    return ()


def _matches_shape(pattern: Operand) -> Shape:
    if (pattern.rank or 0) > 1:
        raise ValueError("Input patterns tensor must be scalar or vector")
    return (None,)


_define = functools.partial(define, shape=_of_scalars, host=True, gradient=None)
ShardedFilename = _define("ShardedFilename(basename: string, shard: int32, num_shards: int32) -> string")
ShardedFilespec = _define("ShardedFilespec(basename: string, num_shards: int32) -> string")
ReadFile = _define("ReadFile(filename: string) -> string", stateful=True)
WriteFile = _define("WriteFile(filename: string, contents: string)", stateful=True)
MatchingFiles = _define("MatchingFiles(pattern: string) -> string", shape=_matches_shape, stateful=True)


def sharded_filename(
    basename: TensorLike, shard: TensorLike, num_shards: TensorLike, name: str | None = None
) -> Tensor:
    """The name of one shard, such as `part-00003-of-00012`."""
    return ShardedFilename(basename, shard, num_shards, name=name)


def sharded_filespec(basename: TensorLike, num_shards: TensorLike, name: str | None = None) -> Tensor:
    """The pattern that the names of all shards match."""
    return ShardedFilespec(basename, num_shards, name=name)


def read_file(filename: TensorLike, name: str | None = None) -> Tensor:
    """The contents of a file."""
    return ReadFile(filename, name=name)


def write_file(filename: TensorLike, contents: TensorLike, name: str | None = None) -> Operation:
    """An op that writes a file, and makes its directory if need be."""
    return WriteFile(filename, contents, name=name)


def matching_files(pattern: TensorLike, name: str | None = None) -> Tensor:
    """The sorted names of the files that match a pattern, or any of several."""
    return MatchingFiles(pattern, name=name)
