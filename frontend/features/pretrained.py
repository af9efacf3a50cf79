"""Starting a column's table from a tensor in a checkpoint."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

from graphlift.formats import files
from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.checkpoint.state import read_state
from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.checkpoints import RestoreV2


def _prefix(path: str) -> str:
    if not files.isdir(path):
        return path
    state = os.path.join(path, "checkpoint")
    if not files.exists(state):
        raise ValueError(f"Couldn't find 'checkpoint' file or checkpoints in given directory {path}")
    latest = read_state(state).model_checkpoint_path
    return latest if "://" in latest else os.path.join(path, latest)


def stored_table(checkpoint: Path, key: str, sizes: list[int]) -> Callable[..., Tensor]:
    """An initializer that reads a matrix, or a variable's part of it, from a checkpoint or its directory."""
    prefix = _prefix(as_path(checkpoint))
    stored = open_checkpoint(prefix).get_variable_to_shape_map().get(key)
    if stored is None:
        raise ValueError(f"Tensor {key} is not found in {prefix} checkpoint")
    if stored != sizes:
        raise ValueError(f"Shape of variable ({sizes}) doesn't match with shape of tensor {key} ({stored})")

    def initializer(shape: Any, dtype: Any, partition_info: Any = None) -> Tensor:
        offsets = [0, 0] if partition_info is None else partition_info.var_offset
        box = ":".join(f"{offset},{size}" for offset, size in zip(offsets, shape))
        [table] = RestoreV2(prefix, [key], [f"{sizes[0]} {sizes[1]} {box}"], dtypes=[dtype])
        table.set_shape(shape)
        return table

    return initializer
