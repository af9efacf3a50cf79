"""The ops that take one step of an optimizer on one variable and its slots.

`ApplyX` is TensorFlow's op. `SummedApplyX` takes the same operands and then `indices`: it adds up the
gradient's rows that have the same index, and updates each of those rows once. TensorFlow's `SparseApplyX`
applies repeated rows one after another, which is another result, so it needs a `Unique` in front of it.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.selection import unique
from graphlift.frontend.ops.array.shaping import size
from graphlift.frontend.ops.control.basics import Assert, with_dependencies
from graphlift.frontend.ops.math.elementwise import equal
from graphlift.frontend.ops.state import define_update

_GRADIENTS = ("grad", "delta")


class Update(NamedTuple):
    """The builders of one kind of step."""

    dense: Callable[..., Any]
    summed: Callable[..., Any]
    sparse: Callable[..., Any]


def distinct(indices: Tensor) -> Tensor:
    """`indices`, behind a check that no row is named twice. With them `SummedApplyX` is `SparseApplyX`."""
    source = indices
    while source.op.type == "Identity":
        source = source.op.inputs[0]
    if source.op.type == "Unique" and source.value_index == 0:
        return indices
    problem = "A SparseApply op was given a row twice, which TensorFlow's optimizers never do"
    check = Assert(equal(size(unique(indices)[0]), size(indices)), [problem])
    return with_dependencies([check], indices)


def _sparse(summed: Callable[..., Any], slots: str, values: str, attrs: str) -> Callable[..., Any]:
    """The builder with the parameters of `SparseApplyX`, whose indices come just after the gradient."""
    operands = f"var {slots} {values}".replace("delta", "grad").split()
    place = operands.index("grad") + 1
    options = ["use_locking", *attrs.split(":")[: bool(attrs)], "name"]
    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    signature = inspect.Signature(
        [inspect.Parameter(name, kind) for name in (*operands[:place], "indices", *operands[place:])]
        + [inspect.Parameter(name, kind, default=None) for name in options]
    )

    def build(*args: Any, **kwargs: Any) -> Any:
        given = signature.bind(*args, **kwargs).arguments
        indices = distinct(convert_to_tensor(given.pop("indices")))
        return summed(*[given.pop(name) for name in operands], indices, **given)

    return build


def _shape_function(variables: list[str], values: list[str]) -> Callable[..., Shape]:
    def shape(*operands: Operand) -> Shape:
        given = dict(zip(variables + values, operands, strict=True))
        merged = given["var"].shape
        for slot in variables[1:]:
            merged = shapes.merge(
                merged, given[slot].shape, problem=f"var and {slot} must have the same shape"
            )
        for name in values:
            if name not in (*_GRADIENTS, "indices"):
                shapes.with_rank(given[name].shape, 0, f"{name} is not a scalar")
        gradient = next(given[name].shape for name in values if name in _GRADIENTS)
        if "indices" not in given:
            return shapes.merge(merged, gradient, problem="var and grad must have the same shape")
        count = shapes.with_rank(given["indices"].shape, 1, "indices must be one-dimensional")
        table = shapes.with_rank_at_least(merged, 1, "var must be at least 1 dimensional")
        shapes.with_rank_at_least(gradient, 1, "grad must be at least 1 dimensional")
        rows = shapes.join(count, table and table[1:])
        shapes.merge(gradient, rows, problem="grad must have one row of var for each index")
        return merged

    return shape


def _define(op_type: str, slots: str, values: str, attrs: str = "") -> Callable[..., Any]:
    variables, others = ["var", *slots.split()], values.split()
    types = {"indices": "Tindices", "global_step": "int64"}
    operands = [f"{name}: Ref[T]" for name in variables] + [f"{n}: {types.get(n, 'T')}" for n in others]
    signature = f"{op_type}({', '.join(operands)}, *, use_locking: bool = False, {attrs}) -> Ref[T]"
    allowed = {"T": dtypes.INEXACT} | ({"Tindices": dtypes.INDEX} if "indices" in others else {})
    return define_update(signature, shape=_shape_function(variables, others), types=allowed)


def _update(name: str, slots: str, values: str, attrs: str = "") -> Update:
    summed = _define(f"SummedApply{name}", slots, f"{values} indices", attrs)
    return Update(
        _define(f"Apply{name}", slots, values, attrs), summed, _sparse(summed, slots, values, attrs)
    )


_NESTEROV = "use_nesterov: bool = False"
_ADAM_VALUES = "beta1_power beta2_power lr beta1 beta2 epsilon grad"

gradient_descent = _update("GradientDescent", "", "alpha delta")
momentum = _update("Momentum", "accum", "lr grad momentum", _NESTEROV)
adagrad = _update("Adagrad", "accum", "lr grad", "update_slots: bool = True")
adagrad_da = _update(
    "AdagradDA", "gradient_accumulator gradient_squared_accumulator", "grad lr l1 l2 global_step"
)
adadelta = _update("Adadelta", "accum accum_update", "lr rho epsilon grad")
rms_prop = _update("RMSProp", "ms mom", "lr rho momentum epsilon grad")
centered_rms_prop = _update("CenteredRMSProp", "mg ms mom", "lr rho momentum epsilon grad")
ftrl = _update("Ftrl", "accum linear", "grad lr l1 l2 lr_power")
ftrl_v2 = _update("FtrlV2", "accum linear", "grad lr l1 l2 l2_shrinkage lr_power")
proximal_gradient_descent = _update("ProximalGradientDescent", "", "alpha l1 l2 delta")
proximal_adagrad = _update("ProximalAdagrad", "accum", "lr l1 l2 grad")
lazy_adam = _update("Adam", "m v", _ADAM_VALUES, _NESTEROV)
# Adam alone lets the moments of all rows decay at a sparse step.
adam = lazy_adam._replace(
    summed=_define("SummedApplyAdamToAllRows", "m v", f"{_ADAM_VALUES} indices", _NESTEROV)
)
