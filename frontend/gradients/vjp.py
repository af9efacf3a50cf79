"""The generic gradient: one node that stands for the vector-Jacobian product of any op's rule."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.definition import Call, OpDef
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops.array.shaping import shape


def _vjp_shape(
    operands: list[Operand], _: Any, *, wrt: tuple[int, ...], by_shape: tuple[int, ...]
) -> list[Shape]:
    return [operands[i].ints if i in by_shape else operands[i].shape for i in wrt]


# `operands` are those of the forward op, but for those in `by_shape`, where a shape stands for a value
# that the derivative does not depend on. `gradients` belong to the forward outputs in `seeded`.
Vjp = define(
    "Vjp(operands: Each[Tin], gradients: Each[Tgrad], *, forward: call, wrt: list[int], by_shape: list[int], "
    "constant: list[int], seeded: list[int], Tforward: list[dtype], Tout: list[dtype]) -> Each[Tout]",
    shape=_vjp_shape,
    constant=lambda op: op.attrs["by_shape"] + op.attrs["constant"],
)


def value_dtype(tensor: Tensor) -> DType:
    """The dtype of a tensor's values, or of the variable that it is a handle of."""
    return tensor.op.attrs["dtype"] if tensor.op.type == "VarHandleOp" else tensor.dtype.base_dtype


def generic_gradient(
    op: Operation, *gradients: Any, wanted: Sequence[bool] | None = None, definition: OpDef | None = None
) -> list[Tensor | None]:
    """The gradients of the `wanted` inputs of `op`; as if it were of another type, given a `definition`."""
    definition = definition or op.definition
    attrs = {name: op.attrs.get(name, attr.default) for name, attr in definition.attrs.items()}
    names = [arg.name for arg in definition.flat_operands(attrs)]
    constant = op.constant_inputs()
    inexact = [
        i
        for i, x in enumerate(op.inputs)
        if x.dtype.is_inexact and i not in constant and names[i] not in definition.frozen
    ]
    chosen = [i for i in inexact if wanted is None or wanted[i]]
    if definition.linear is True:
        groups = [(chosen, inexact)]
    else:
        alone = [i for i in chosen if names[i] in (definition.linear or ())]
        groups = [([i], [i]) for i in alone] + [([i for i in chosen if i not in alone], [])]
    seeded = [i for i, g in enumerate(gradients) if g is not None and op.outputs[i].dtype.is_inexact]
    dense = [convert_to_tensor(gradients[i]) for i in seeded]
    results: list[Tensor | None] = [None] * len(op.inputs)
    for wrt, by_shape in groups:
        if wrt and seeded:
            unread = set(by_shape)
            node = Vjp.build(
                [shape(x) if i in unread else x for i, x in enumerate(op.inputs)],
                dense,
                forward=Call(definition, attrs),
                wrt=wrt,
                by_shape=by_shape,
                constant=constant,
                seeded=seeded,
                Tforward=[x.dtype for x in op.inputs],
                Tout=[op.inputs[i].dtype for i in wrt],
                name=f"{definition.type}Grad" if definition.type != "Vjp" else "Grad",
            )
            node.origin = op.origin
            for i, gradient in zip(wrt, node.outputs):
                results[i] = gradient
    return results
