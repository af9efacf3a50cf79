"""Initializers that load a matrix whose rows or columns followed another vocabulary."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import reshape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.checkpoints import GenerateVocabRemapping, LoadAndRemapMatrix
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.variables.initializers import TruncatedNormal, Zeros


def _places(old_file: Any, new_file: Any, size: int, buckets: int, old_size: int = -1) -> Tensor:
    """For each word and bucket, its place in the old matrix, or -1."""
    if bool(old_file) != bool(new_file):
        raise ValueError("An old and a new vocabulary file must both be specified, or neither")
    if buckets < 0:
        raise ValueError(f"The number of out-of-vocabulary buckets must be >= 0, but is {buckets}")
    words: Any = np.arange(size)
    if old_file:
        sizes: dict[str, Any] = {"new_vocab_offset": 0, "num_new_vocab": size, "old_vocab_size": old_size}
        words = GenerateVocabRemapping(as_path(new_file), as_path(old_file), **sizes)[0]
    return concat([words, np.full(buckets, -1, np.int64)], 0)


def remapped(prefix: Any, key: str, rows: Any, columns: Any, initializer: Any, dtype: Any) -> Tensor:
    """These rows and columns of a stored matrix. Where either is -1, `initializer` gives the entry."""
    shape = [int(places.shape[0]) for places in (rows, columns)]
    present: Any
    if isinstance(rows, np.ndarray):
        present = int((rows >= 0).sum() * (columns >= 0).sum())
    else:
        present = reduce_sum(cast(rows >= 0, dtypes.int32)) * reduce_sum(cast(columns >= 0, dtypes.int32))
    fresh = reshape((initializer or Zeros())([shape[0] * shape[1] - present, 1], dtype=dtype), [-1])
    prefix = prefix if isinstance(prefix, list | Tensor) else as_path(prefix)
    return LoadAndRemapMatrix(prefix, key, rows, columns, fresh, num_rows=shape[0], num_cols=shape[1])


def load_and_remap_matrix_initializer(
    ckpt_path: Path,
    old_tensor_name: str,
    new_row_vocab_size: int,
    new_col_vocab_size: int,
    old_row_vocab_size: int = -1,
    old_row_vocab_file: Path | None = None,
    new_row_vocab_file: Path | None = None,
    old_col_vocab_file: Path | None = None,
    new_col_vocab_file: Path | None = None,
    num_row_oov_buckets: int = 0,
    num_col_oov_buckets: int = 0,
    initializer: Any = None,
    max_rows_in_memory: int = -1,
) -> Callable[..., Tensor]:
    """An initializer that follows each word to its new place. `max_rows_in_memory` is a hint."""
    if initializer is not None and not callable(initializer):
        raise TypeError(f"initializer must be callable, instead of being {initializer}")
    whole = [new_row_vocab_size + num_row_oov_buckets, new_col_vocab_size + num_col_oov_buckets]

    def initialize(shape: Any, dtype: Any = dtypes.float32, partition_info: Any = None) -> Tensor:
        full, offset = (
            (partition_info.full_shape, partition_info.var_offset) if partition_info else (shape, (0, 0))
        )
        if list(full) != whole:
            raise ValueError(f"The vocabularies and their buckets need the shape {whole}, not {list(full)}")
        rows = _places(
            old_row_vocab_file,
            new_row_vocab_file,
            new_row_vocab_size,
            num_row_oov_buckets,
            old_row_vocab_size,
        )
        columns = _places(old_col_vocab_file, new_col_vocab_file, new_col_vocab_size, num_col_oov_buckets)
        rows, columns = (
            x[start : start + int(size)] for x, start, size in zip((rows, columns), offset, shape)
        )
        return remapped(ckpt_path, old_tensor_name, rows, columns, initializer, dtype)

    return initialize


def load_embedding_initializer(
    ckpt_path: Path,
    embedding_tensor_name: str,
    new_vocab_size: int,
    embedding_dim: int,
    old_vocab_file: Path,
    new_vocab_file: Path,
    old_vocab_size: int = -1,
    num_oov_buckets: int = 0,
    initializer: Any = None,
    max_rows_in_memory: int = -1,
) -> Callable[..., Tensor]:
    """The same for an embedding, whose new rows are random by default."""
    return load_and_remap_matrix_initializer(
        ckpt_path,
        embedding_tensor_name,
        new_vocab_size,
        embedding_dim,
        old_vocab_size,
        old_vocab_file,
        new_vocab_file,
        num_row_oov_buckets=num_oov_buckets,
        initializer=initializer or TruncatedNormal(stddev=embedding_dim**-0.5),
    )
