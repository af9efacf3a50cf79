"""`define`, which makes an OpDef and the function that adds such ops to a graph."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.definition import OpDef
from graphlift.frontend.graph.defining.signature import REQUIRED, Arg
from graphlift.frontend.graph.graph import GRAPHS
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.operators import Operators
from graphlift.frontend.graph.scopes import graph_of


class OpBuilder:
    """Adds ops of one type. Takes the operands by position or by name, and the attributes by name.

    Returns the Tensor, a list of Tensors if there are several results, or the Operation if there is none.
    An attribute given as None takes its default.
    """

    def __init__(self, definition: OpDef) -> None:
        self.definition = definition
        self.__name__ = definition.type

    def __call__(self, *operands: Any, name: str | None = None, **given: Any) -> Any:
        op = self.build(*operands, name=name, **given)
        return (
            op.outputs[0]
            if self.definition.has_one_result
            else list(op.outputs)
            if self.definition.results
            else op
        )

    def build(self, *operands: Any, name: str | None = None, **given: Any) -> Operation:
        """Add the op, and return it rather than its outputs."""
        definition = self.definition
        values = [
            *operands,
            *(given.pop(arg.name) for arg in definition.operands[len(operands) :] if arg.name in given),
        ]
        if len(values) != len(definition.operands):
            raise TypeError(
                f"{definition.type} takes the operands {[arg.name for arg in definition.operands]}"
            )
        attrs = self._read_attrs(given)
        groups = [self._as_group(arg, value, attrs) for arg, value in zip(definition.operands, values)]
        graph = graph_of(value for group in groups for value in group if isinstance(value, Operators))
        full_name = graph.scope_name(name or definition.type)

        outer, graph.scopes.name = graph.scopes.name, full_name
        GRAPHS.entries.append(graph)
        try:
            inputs = self._convert(groups, attrs)
        finally:
            GRAPHS.entries.pop()
            graph.scopes.name = outer
        self._complete(attrs)
        return graph.add(definition, inputs, attrs, full_name)

    def _read_attrs(self, given: dict[str, Any]) -> dict[str, Any]:
        declared, attrs = self.definition.attrs, {}
        for key, value in given.items():
            if key not in declared:
                raise TypeError(f"{self.definition.type} got an unknown attribute '{key}'")
            try:
                if value is not None or declared[key].kind == "shape":
                    attrs[key] = declared[key].read(value)
            except (TypeError, ValueError) as error:
                shown = f"string {value!r}" if declared[key].choices else f"{value!r}:"
                problem = f"Attr '{key}' of '{self.definition.type}' Op passed {shown} {error}"
                raise (TypeError if isinstance(error, TypeError) else ValueError)(problem) from None
        return attrs

    def _as_group(self, arg: Arg, value: Any, attrs: dict[str, Any]) -> Sequence[Any]:
        if arg.form not in ("list", "Each"):
            return (value,)
        if isinstance(value, Operators | str | bytes) or not hasattr(value, "__iter__"):
            raise TypeError(
                f"Expected list for '{arg.name}' argument to '{self.definition.type}' Op, not {value!r}."
            )
        group = list(value)
        if arg.count and attrs.setdefault(arg.count, len(group)) != len(group):
            raise ValueError(
                f"'{arg.name}' of '{self.definition.type}' Op must have length {attrs[arg.count]}."
            )
        return group

    def _convert(self, groups: list[Sequence[Any]], attrs: dict[str, Any]) -> list[Tensor]:
        operands = self.definition.operands
        # Tensors settle the type attributes first, and plain values then follow them.
        for arg, group in zip(operands, groups):
            if isinstance(arg.type, str) and arg.form != "Each":
                for value in group:
                    if isinstance(value, Operators):
                        attrs.setdefault(arg.type, _element_dtype(arg, value))
        inputs = []
        for arg, group in zip(operands, groups):
            if arg.form == "Each":
                wanted = attrs.get(str(arg.type), [None] * len(group))
                tensors = [
                    self._tensor(arg, v, dtype, i)
                    for i, (v, dtype) in enumerate(zip(group, wanted, strict=True))
                ]
                attrs[str(arg.type)] = tuple(tensor.dtype.base_dtype for tensor in tensors)
                inputs += tensors
                continue
            for index, value in enumerate(group):
                dtype = arg.type if isinstance(arg.type, DType) else attrs.get(arg.type)
                inputs.append(self._tensor(arg, value, dtype, index if arg.count else None))
                if dtype is None:
                    attrs[str(arg.type)] = _element_dtype(arg, inputs[-1])
        return inputs

    def _tensor(self, arg: Arg, value: Any, dtype: DType | None, index: int | None) -> Tensor:
        op_type = self.definition.type
        if not isinstance(value, Tensor):
            name = arg.name if index is None else f"{arg.name}_{index}"
            if isinstance(value, Operators) or hasattr(value, "_components"):
                value = convert_to_tensor(value, as_ref=arg.form in ("Ref", "Handle"))
            elif value is None:
                raise ValueError(f"None values not supported, but '{arg.name}' of '{op_type}' Op is None.")
            else:
                # An empty list of indices would otherwise be float32.
                is_index = dtype is None and self.definition.types.get(str(arg.type)) == dtypes.INDEX
                empty = is_index and isinstance(value, list | tuple | range) and not value
                if is_index and isinstance(value, np.ndarray) and value.dtype.kind == "f":
                    value = value if (value % 1).any() else value.astype(np.int32)  # Sizes from NumPy's `/`.
                try:
                    value = convert_to_tensor(value, dtypes.int32 if empty else dtype, name)
                except TypeError as error:
                    raise TypeError(
                        f"{error} It was passed to parameter '{arg.name}' of op '{op_type}'."
                    ) from None
        if (arg.form == "Ref" and not value.dtype.is_ref) or (
            arg.form == "Handle" and value.op.type != "VarHandleOp"
        ):
            raise TypeError(
                f"'{op_type}' Op requires that input '{arg.name}' be a mutable tensor (a tf.Variable)."
            )
        found = _element_dtype(arg, value)
        if dtype is not None and found is not dtype:
            raise TypeError(
                f"Input '{arg.name}' of '{op_type}' Op has type {found.name} "
                f"that does not match type {dtype.name}."
            )
        return value

    def _complete(self, attrs: dict[str, Any]) -> None:
        definition = self.definition
        for key, attr in definition.attrs.items():
            if key not in attrs:
                if attr.default is REQUIRED:
                    raise TypeError(
                        f"No argument or value for the attribute '{key}' of '{definition.type}' Op."
                    )
                attrs[key] = attr.default
        for key, allowed in definition.types.items():
            for dtype in attrs[key] if definition.attrs[key].is_list else [attrs[key]]:
                if not any(dtype is other for other in allowed):
                    parameter = next((arg.name for arg in definition.operands if arg.type == key), key)
                    raise TypeError(
                        f"In '{definition.type}' Op: Value passed to parameter '{parameter}' has DataType "
                        f"{dtype.name} not in list of allowed values: {', '.join(d.name for d in allowed)}"
                    )


def _element_dtype(arg: Arg, value: Any) -> DType:
    if arg.form == "Handle" and isinstance(value, Tensor) and value.op.type == "VarHandleOp":
        return value.op.attrs["dtype"]
    return value.dtype.base_dtype


def define(signature: str, **fields: Any) -> OpBuilder:
    """Define a type of op. `defining.signature` explains the first argument, and OpDef the others."""
    return OpBuilder(OpDef(signature, **fields))


def renamed(name: str, value: Any, old_name: str, old_value: Any) -> Any:
    """The value of an argument that also has an older name."""
    if old_value is not None and value is not None:
        raise ValueError(f"Cannot specify both '{old_name}' and '{name}'")
    return value if old_value is None else old_value
