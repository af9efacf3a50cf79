"""Builds a Saver's ops, and reads back from such ops which variable goes with which key."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import control_dependencies
from graphlift.frontend.ops import state
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.basic import identity, placeholder_with_default
from graphlift.frontend.ops.checkpoints import RestoreV2, SaveV2, Slice
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.variables.partitioned import PartitionedVariable
from graphlift.frontend.variables.variable import Variable


class SaveSpec:
    """One tensor to save, under a key and, for a part of a larger tensor, a slice."""

    def __init__(self, tensor: Any, slice_spec: str, name: str, dtype: Any = None) -> None:
        self.tensor, self.slice_spec, self.name = tensor, slice_spec, name
        self.dtype = dtype or tensor.dtype


class SaveableObject:
    """Something that a Saver stores as the tensors of `specs`. A subclass defines `restore`."""

    def __init__(self, op: Any, specs: list[SaveSpec], name: str) -> None:
        self.op, self.specs, self.name = op, specs, name

    def restore(self, restored_tensors: list[Tensor], restored_shapes: Any) -> Any:
        """The op that takes the tensors back."""
        raise ValueError("Calling an abstract method.")


class VariableSaveable(SaveableObject):
    """A variable, or with a `slice_spec` a part of one."""

    def __init__(self, variable: Any, slice_spec: str, name: str) -> None:
        tensor = variable._variable if isinstance(variable, Variable) else variable
        if not isinstance(tensor, Tensor) or tensor.op.type not in state.VARIABLE_TYPES:
            raise TypeError(f"Variable to save is not a Variable: {variable}")
        value = state.ReadVariableOp(tensor) if state.is_resource(tensor) else tensor
        super().__init__(tensor, [SaveSpec(value, slice_spec, name)], name)

    def restore(self, restored_tensors: list[Tensor], restored_shapes: Any) -> Any:
        [value], declared = restored_tensors, self.op.shape
        if restored_shapes is None:
            value.set_shape(declared)
        else:
            value = reshape(value, restored_shapes[0])
        return state.Assign(self.op, value, validate_shape=declared.is_fully_defined())


def _saveable(variable: Any, name: str) -> SaveableObject:
    box = getattr(variable, "_save_slice_info", None)
    return VariableSaveable(variable, box.spec if box else "", name)


def _key(entry: Any) -> str:
    if hasattr(entry, "specs"):
        return entry.name
    if not isinstance(entry, Variable | Tensor):
        raise TypeError(f"Variable to save is not a Variable: {entry}")
    box = getattr(entry, "_save_slice_info", None)
    return box.full_name if box else entry.name.rpartition(":")[0]


def op_list_to_dict(op_list: Any) -> dict[str, Any]:
    """Variables by their keys in a checkpoint. The parts of a partitioned variable come as a list."""
    if not isinstance(op_list, list | tuple | set):
        raise TypeError(f"Variables to save should be passed in a dict or a list: {op_list}")
    keyed: dict[str, Any] = {}
    for entry in (x for item in op_list for x in (item if isinstance(item, PartitionedVariable) else [item])):
        entry = getattr(entry, "saveable", entry)  # That of a mutable table.
        key, is_part = _key(entry), bool(getattr(entry, "_save_slice_info", None))
        if key in keyed and not (is_part and isinstance(keyed[key], list)):
            raise ValueError(f"At least two variables have the same name: {key}")
        if is_part:
            keyed.setdefault(key, []).append(entry)
        else:
            keyed[key] = entry
    return keyed


def _saveables(var_list: Any) -> Iterator[SaveableObject]:
    keyed = var_list if isinstance(var_list, Mapping) else op_list_to_dict(var_list)
    if not all(isinstance(name, str) for name in keyed):
        raise TypeError(f"The keys of var_list must be strings: {list(keyed)}")
    for name, entry in sorted(keyed.items()):
        if isinstance(entry, list | tuple | PartitionedVariable):
            boxes = [getattr(part, "_save_slice_info", None) for part in entry]
            if None in boxes or len({box.full_name for box in boxes}) > 1:  # type: ignore[union-attr]
                raise ValueError(f"Slices must all be slices of the same variable: {name}")
            yield from (_saveable(part, name) for part in entry)
        else:
            yield entry if hasattr(entry, "specs") else _saveable(entry, name)


def build_ops(var_list: Any, filename: str, reshapes: bool) -> tuple[Tensor, Tensor, Operation]:
    """The tensor to feed with a path, the tensor that saves there, and the op that restores from there."""
    path = placeholder_with_default(placeholder_with_default(filename, (), "filename"), (), "Const")
    saveables, seen = list(_saveables(var_list)), set()
    for saveable in saveables:
        if saveable.op is not None and saveable.op in seen:
            raise ValueError(f"The same saveable will be restored with two names: {saveable.name}")
        seen.add(saveable.op)
    specs = [spec for saveable in saveables for spec in saveable.specs]
    keys = [spec.name for spec in specs], [spec.slice_spec for spec in specs]
    with control_dependencies([SaveV2(path, *keys, [spec.tensor for spec in specs])]):
        saved = identity(path, "control_dependency")
    values = iter(RestoreV2(path, *keys, dtypes=[spec.dtype for spec in specs]))
    restores = []
    for saveable in saveables:
        shapes = [shape(spec.tensor) for spec in saveable.specs] if reshapes else None
        restores.append(saveable.restore([next(values) for _ in saveable.specs], shapes))
    return path, saved, group(*restores, name="restore_all")


class Entry(NamedTuple):
    """A variable and its place in a checkpoint."""

    variable: Operation
    key: str
    box: Slice
    reshapes: bool


def _entry(assign: Operation) -> Entry | None:
    variable, value, reshapes = assign.inputs[0].op, assign.inputs[1], False
    while value.op.type in ("Identity", "Reshape"):
        reshapes |= value.op.type == "Reshape"
        value = value.op.inputs[0]
    if value.op.type != "RestoreV2" or variable.type not in state.VARIABLE_TYPES:
        return None
    keys, specs = (x.static.value for x in value.op.inputs[1:])
    if keys is None or specs is None:
        return None
    index = value.value_index
    return Entry(variable, keys.flat[index].decode(), Slice.parse(specs.flat[index].decode()), reshapes)


def _saved_variables(saved: Tensor) -> set[Operation]:
    pending, seen = [saved.op], set()
    while pending:
        op = pending.pop()
        if op not in seen:
            seen.add(op)
            pending += [*(x.op for x in op.inputs), *op.control_inputs]
    return {op for op in seen if op.type in state.VARIABLE_TYPES}


def find_entries(saved: Tensor, restore: Operation) -> list[Entry] | None:
    """What a Saver's ops store, whoever built them; None if they do more than copy variables."""
    entries, pending = [], [restore]
    for op in pending:
        if op.type == "NoOp":
            pending += op.control_inputs
        elif op.definition.rule == "Assign" and (entry := _entry(op)):
            entries.append(entry)
        else:
            return None
    if {entry.variable for entry in entries} != _saved_variables(saved):
        return None
    return sorted(entries, key=lambda entry: entry.key)
