"""Looking into a checkpoint, and starting some of a model's variables from one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from graphlift.formats import files
from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend import logs
from graphlift.frontend.dtypes import DType
from graphlift.frontend.ops import state
from graphlift.frontend.ops.checkpoints import RestoreV2
from graphlift.frontend.variables.partitioned import PartitionedVariable
from graphlift.frontend.variables.store import default_store
from graphlift.frontend.variables.variable import Variable
from graphlift.training.checkpoints.directory import latest_checkpoint
from graphlift.training.checkpoints.saver import Saver
from graphlift.training.checkpoints.saver_ops import op_list_to_dict


class NewCheckpointReader:
    """Reads the checkpoint at a prefix: `get_tensor`, `has_tensor`, the two maps and `debug_string`."""

    def __init__(self, filepattern: Path) -> None:
        reader = self._reader = open_checkpoint(filepattern)
        self.get_tensor, self.has_tensor = reader.get_tensor, reader.has_tensor
        self.get_variable_to_shape_map, self.debug_string = (
            reader.get_variable_to_shape_map,
            reader.debug_string,
        )

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        """The dtype of each tensor."""
        return {name: DType(tensor.enum) for name, tensor in self._reader.tensors.items()}


def checkpoint_prefix(ckpt_dir_or_file: Path) -> str:
    """The prefix itself, or that of a directory's latest checkpoint."""
    path = as_path(ckpt_dir_or_file)
    prefix = latest_checkpoint(path) if files.isdir(path) else path
    if prefix is None:
        raise ValueError(f"Couldn't find 'checkpoint' file or checkpoints in given directory {path}")
    return prefix


def load_checkpoint(ckpt_dir_or_file: Path) -> NewCheckpointReader:
    """A reader of a checkpoint, or of a directory's latest."""
    return NewCheckpointReader(checkpoint_prefix(ckpt_dir_or_file))


def load_variable(ckpt_dir_or_file: Path, name: str) -> Any:
    """The stored value of one variable."""
    return load_checkpoint(ckpt_dir_or_file).get_tensor(name.removesuffix(":0"))


def list_variables(ckpt_dir_or_file: Path) -> list[tuple[str, list[int]]]:
    """The name and shape of each stored variable, in order of name."""
    return sorted(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def _assignments(key: str, target: Any) -> Iterator[tuple[str, list[Variable]]]:
    """For one entry of an assignment map: each key in the checkpoint, and the variable or its parts."""
    if not isinstance(target, str):
        yield key, list(target) if isinstance(target, list | tuple | PartitionedVariable) else [target]
        return
    store = default_store()._vars
    known = op_list_to_dict(list(store.values()))
    if target in known or target in store:
        yield from _assignments(key, known[target] if target in known else store[target])
        return
    if not key.endswith("/"):
        raise ValueError(
            f"Assignment map with scope only name {target} should map to scope only {key}. "
            "Should be 'scope/': 'other_scope/'."
        )
    scope = target.rpartition("/")[0]
    scope += "/" if scope else ""
    for name in sorted(known):
        if name.startswith(scope):
            yield from _assignments(("" if key == "/" else key) + name.removeprefix(scope), known[name])


@contextlib.contextmanager
def building_initializer(variable: Variable) -> Iterator[None]:
    """Within the block, ops are named under the variable, and stand outside any cond or loop."""
    graph = variable.graph
    with graph.as_default(), graph.building(None), graph.name_scope(f"{variable._shared_name}/"):
        yield


def set_initial_value(variable: Variable, value: Any) -> None:
    """Replace what the variable's initializer assigns."""
    value.set_shape(variable.shape)
    assign = state.Assign(variable._variable, value)
    variable.initializer, variable.initial_value = getattr(assign, "op", assign), value
    variable.initializer.annotations["_initializer"] = True


def _start_from(prefix: str, key: str, variable: Variable) -> None:
    box = variable._save_slice_info
    with building_initializer(variable):
        [value] = RestoreV2(
            prefix, [key], [box.spec if box else ""], dtypes=[variable.dtype], name="checkpoint_initializer"
        )
        set_initial_value(variable, value)


def init_from_checkpoint(ckpt_dir_or_file: Path, assignment_map: Mapping[str, Any]) -> None:
    """Make the initializers of some variables read a checkpoint.

    The map takes a key to a variable, its name or its parts; or a scope (`old/`, or `/`) to a scope (`new/`).
    """
    prefix = checkpoint_prefix(ckpt_dir_or_file)
    shapes = NewCheckpointReader(prefix).get_variable_to_shape_map()
    pairs = [
        (key, part)
        for entry in sorted(assignment_map.items())
        for key, parts in _assignments(*entry)
        for part in parts
    ]
    for key, part in pairs:
        if not isinstance(part, Variable):
            raise TypeError(f"The assignment map must give variables or names, but has {part!r} for {key}")
        if key not in shapes:
            raise ValueError(f"Tensor {key} is not found in {prefix} checkpoint, and {part.name} needs it")
        box = part._save_slice_info
        if not (list(box.full_shape) == shapes[key] if box else part.shape.is_compatible_with(shapes[key])):
            raise ValueError(
                f"Shape of variable {part.name} ({box.full_shape if box else part.shape}) doesn't match "
                f"with shape of tensor {key} ({shapes[key]}) from checkpoint reader."
            )
    for key, part in pairs:
        _start_from(prefix, key, part)


def assign_from_checkpoint_fn(
    model_path: Path, var_list: Any, ignore_missing_vars: bool = False, reshape_variables: bool = False
) -> Callable[[Any], None] | None:
    """A function of a session that restores `var_list`; None if all of it is missing and that is allowed."""
    if not var_list:
        raise ValueError("var_list cannot be empty")
    if ignore_missing_vars:
        reader = NewCheckpointReader(model_path)
        keyed = var_list if isinstance(var_list, Mapping) else op_list_to_dict(var_list)
        var_list = {key: variable for key, variable in keyed.items() if reader.has_tensor(key)}
        for key in sorted(keyed.keys() - var_list.keys()):
            logs.warning("Variable %s missing in checkpoint %s", key, model_path)
        if not var_list:
            return None
    saver = Saver(var_list, reshape=reshape_variables)
    return lambda session: saver.restore(session, model_path)
