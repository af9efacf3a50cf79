"""Warm starts: choosing variables to start from another model's checkpoint, also across vocabularies."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.checkpoint.object_graphs import keys_by_name
from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend import logs
from graphlift.frontend.variables.collections import global_variables, trainable_variables
from graphlift.frontend.variables.partitioned import PartitionedVariable
from graphlift.frontend.variables.variable import Variable
from graphlift.runtime.kernels.checkpoints import old_places
from graphlift.training.checkpoints import loading
from graphlift.training.checkpoints.remapping import remapped
from graphlift.training.checkpoints.saver_ops import op_list_to_dict


class VocabInfo(NamedTuple):
    """The vocabulary files behind the rows (or, with `axis=1`, the columns) of a new and an old matrix.

    New words and the out-of-vocabulary buckets start from `backup_initializer`, or else from zero.
    """

    new_vocab: Path
    new_vocab_size: int
    num_oov_buckets: int
    old_vocab: Path
    old_vocab_size: int = -1
    backup_initializer: Any = None
    axis: int = 0


def _chosen(selection: Any) -> dict[str, Any]:
    """The variables that `vars_to_warm_start` stands for, by key."""
    if isinstance(selection, str | None):
        logs.info("Warm-starting variables only in TRAINABLE_VARIABLES.")
        found = trainable_variables(selection)
    elif isinstance(selection, list) and all(isinstance(entry, str) for entry in selection):
        found = [variable for pattern in selection for variable in global_variables(pattern)]
    elif isinstance(selection, list) and all(
        isinstance(v, Variable | PartitionedVariable) for v in selection
    ):
        found = selection
    else:
        raise ValueError(
            "`vars_to_warm_start` must be a string, or a list of all strings or all Variables. "
            f"Given: {selection}"
        )
    return op_list_to_dict(list(dict.fromkeys(found)))


def _start_remapped(prefix: str, key: str, parts: list[Variable], info: VocabInfo) -> None:
    if info.axis not in (0, 1):
        raise ValueError(
            f"The only supported values for the axis argument are 0 and 1. Provided: {info.axis}"
        )
    words = old_places(
        as_path(info.new_vocab), info.new_vocab_size, as_path(info.old_vocab), info.old_vocab_size
    )
    axis, positions = info.axis, np.append(words, np.full(info.num_oov_buckets, -1))
    stored = loading.NewCheckpointReader(prefix).get_variable_to_shape_map().get(key)
    if stored is None:
        raise ValueError(f"Tensor {key} is not found in {prefix} checkpoint")
    for part in parts:
        box, shape = part._save_slice_info, part.shape.as_list()
        full, offset = (list(box.full_shape), box.var_offset) if box else (shape, [0, 0])
        if len(stored) != 2 or len(full) != 2 or stored[1 - axis] != full[1 - axis]:
            raise ValueError(f"{part.name} of shape {full} cannot be remapped from {key} of shape {stored}")
        if len(positions) != full[axis] or positions.max(initial=-1) >= stored[axis]:
            raise ValueError(
                f"The vocabularies do not fit {part.name} of shape {full} and {key} of shape {stored}: the "
                f"new one has {len(positions)} entries, and uses {positions.max(initial=-1) + 1} of the old."
            )
        places = [np.arange(size) + start for size, start in zip(shape, offset)]
        rows, columns = (positions[x] if index == axis else x for index, x in enumerate(places))
        with loading.building_initializer(part):
            value = remapped(prefix, key, rows, columns, info.backup_initializer, part.dtype.base_dtype)
            loading.set_initial_value(part, value)


def warm_start_variable(
    var: Any,
    current_vocab_path: Path,
    current_vocab_size: int,
    prev_ckpt: Path,
    prev_vocab_path: Path,
    previous_vocab_size: int = -1,
    current_oov_buckets: int = 0,
    prev_tensor_name: str | None = None,
    initializer: Any = None,
    axis: int = 0,
) -> None:
    """`warm_start` of one variable, or of the parts of one, across vocabularies."""
    sizes = current_vocab_size, current_oov_buckets
    info = VocabInfo(current_vocab_path, *sizes, prev_vocab_path, previous_vocab_size, initializer, axis)
    [(name, entry)] = op_list_to_dict(var if isinstance(var, list) else [var]).items()
    parts = entry if isinstance(entry, list) else [entry]
    _start_remapped(loading.checkpoint_prefix(prev_ckpt), prev_tensor_name or name, parts, info)


def warm_start(
    ckpt_to_initialize_from: Path,
    vars_to_warm_start: Any = ".*",
    var_name_to_vocab_info: Mapping[str, VocabInfo] | None = None,
    var_name_to_prev_var_name: Mapping[str, str] | None = None,
) -> None:
    """Make the initializers of some variables read a checkpoint.

    `vars_to_warm_start` is a pattern for trainable variables, a list of patterns for any global ones, a list
    of variables, or None for just the trainable ones that have a VocabInfo.
    """
    logs.info("Warm-starting from: %s", ckpt_to_initialize_from)
    vocabularies, old_names = var_name_to_vocab_info or {}, var_name_to_prev_var_name or {}
    chosen = _chosen(vars_to_warm_start)
    for argument, names in ("var_name_to_prev_var_name", old_names), ("var_name_to_vocab_info", vocabularies):
        if unused := sorted(names.keys() - chosen.keys()):
            raise ValueError(
                f"You provided the following variables in {argument} that were not used: {unused}. "
                f"Those to be warm-started are: {sorted(chosen)}"
            )
    prefix = loading.checkpoint_prefix(ckpt_to_initialize_from)
    with open_checkpoint(prefix) as reader:
        keys = keys_by_name(reader)
    plain: dict[str, list[Variable]] = {}
    for name, entry in chosen.items():
        key, parts = old_names.get(name, name), entry if isinstance(entry, list) else [entry]
        key = keys.get(key, key)
        if name in vocabularies:
            _start_remapped(prefix, key, parts, vocabularies[name])
        elif vars_to_warm_start:
            plain.setdefault(key, []).extend(parts)
    loading.init_from_checkpoint(prefix, plain)
    logs.info("Warm-started %d variables.", len(chosen if vars_to_warm_start else vocabularies))
