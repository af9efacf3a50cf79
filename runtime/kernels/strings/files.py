"""Kernels that name, read and write whole files."""

from __future__ import annotations

import os

import numpy as np

from graphlift.formats import files
from graphlift.lowering.registry import Array, rule


@rule("ShardedFilename")
def sharded_filename(basename: Array, shard: Array, num_shards: Array) -> Array:
    return np.array(b"%s-%05d-of-%05d" % (basename.item(), shard, num_shards), object)


@rule("ShardedFilespec")
def sharded_filespec(basename: Array, num_shards: Array) -> Array:
    return np.array(b"%s-?????-of-%05d" % (basename.item(), num_shards), object)


@rule("ReadFile")
def read_file(filename: Array) -> Array:
    return np.array(files.read_file_to_string(filename.item(), binary_mode=True), object)


@rule("WriteFile")
def write_file(filename: Array, contents: Array) -> None:
    if folder := os.path.dirname(filename.item()):
        files.makedirs(folder)
    files.atomic_write_string_to_file(filename.item(), contents.item())


@rule("MatchingFiles")
def matching_files(pattern: Array) -> Array:
    return np.array(sorted(map(os.fsencode, files.glob(pattern.ravel().tolist()))), object)
