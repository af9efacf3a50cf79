"""Setting variables from a checkpoint through feeds."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from graphlift.frontend import logs
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.slim.variables import fed_assignment, get_variable_full_name
from graphlift.frontend.variables.variable import Variable
from graphlift.training.checkpoints.loading import NewCheckpointReader


def assign_from_checkpoint(
    model_path: Any, var_list: Any, ignore_missing_vars: bool = False
) -> tuple[Operation, dict[Any, Any]]:
    """An op that sets variables (a list, or a dict by their names in the checkpoint), and its feeds."""
    named = (
        var_list.items()
        if isinstance(var_list, Mapping)
        else [(get_variable_full_name(v), v) for v in var_list]
    )
    reader, stored, pairs = NewCheckpointReader(model_path), {}, []
    for key, variables in named:
        if not reader.has_tensor(key):
            if not ignore_missing_vars:
                raise ValueError(f"Checkpoint is missing variable [{key}]")
            logs.warning("Checkpoint is missing variable [%s]", key)
            continue
        if key not in stored:
            stored[key] = reader.get_tensor(key)
        for variable in [variables] if isinstance(variables, Variable) else variables:
            value, part = stored[key], variable._save_slice_info
            wanted = tuple(part.full_shape if part else variable.shape.as_list())
            if (found := getattr(value, "shape", ())) != wanted:
                raise ValueError(
                    f"{key} has the shape {found} in the checkpoint, but {variable.name} needs {wanted}"
                )
            if part:
                value = value[
                    tuple(slice(start, start + size) for start, size in zip(part.var_offset, part.var_shape))
                ]
            pairs.append((variable, value))
    return fed_assignment(pairs)
