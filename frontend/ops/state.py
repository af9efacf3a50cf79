"""The ops that declare, read and write variables."""

from __future__ import annotations

import functools
import re
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import INDEX, NUMBER
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape, same_shape, scalar_shape
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.operators import Operators
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.ops.array.gathering import require_updates_fit
from graphlift.frontend.ops.basic import pass_gradients

VARIABLE_TYPES = ("VariableV2", "VarHandleOp")

_DECLARATION = "(*, shape: shape, dtype: dtype, container: str = '', shared_name: str = '')"
VariableV2 = define(f"VariableV2{_DECLARATION} -> Ref[dtype]", shape=lambda *, shape: shape)
# A handle has the static shape of its variable, so that one shape function serves both kinds of variable.
VarHandleOp = define(f"VarHandleOp{_DECLARATION} -> resource", shape=lambda *, shape: shape)
ReadVariableOp = define(
    "ReadVariableOp(resource: Handle[dtype]) -> dtype", shape=same_shape, gradient=pass_gradients
)
IsVariableInitialized = define("IsVariableInitialized(ref: Ref[dtype]) -> bool", shape=scalar_shape)
VarIsInitializedOp = define(
    "VarIsInitializedOp(resource: Handle[dtype]) -> bool", shape=scalar_shape, rule="IsVariableInitialized"
)


def is_resource(variable: Any) -> bool:
    """Whether this is a resource variable, or the handle of one."""
    return hasattr(variable, "handle") or getattr(variable, "dtype", None) is dtypes.resource


def define_update(
    signature: str, shape: Callable[..., Any] = same_shape, **fields: Any
) -> Callable[..., Any]:
    """Define an op that writes to its `Ref[T]` operands, and its twin for resource variables.

    Both are served by one rule. The builder picks by the first operand, and returns the ref variable's
    tensor or the resource op. `use_locking` is a hint: every update is atomic.
    """
    op_type = signature.partition("(")[0]
    fields = {"shape": shape, "writes": True, "gradient": None, **fields}
    fields["hints"] = [*fields.get("hints", ()), "use_locking"]
    twin = re.sub(r"\s*->.*", "", signature, flags=re.DOTALL).replace("Ref[", "Handle[")
    twin_type = f"{op_type}VariableOp" if op_type.startswith("Assign") else f"Resource{op_type}"
    on_ref = define(signature, **fields)
    on_resource = define(twin.replace(op_type, twin_type, 1), **{"rule": op_type, **fields})
    first = on_ref.definition.operands[0].name

    def build(*operands: Any, **named: Any) -> Any:
        return (on_resource if is_resource(operands[0] if operands else named[first]) else on_ref)(
            *operands, **named
        )

    return build


def _assign_shape(ref: Operand, value: Operand, *, validate_shape: bool) -> Shape:
    problem = (
        "Assign requires shapes of both tensors to match. "
        f"lhs shape= {shapes.describe(ref.shape)} rhs shape= {shapes.describe(value.shape)}"
    )
    return shapes.merge(ref.shape, value.shape, problem=problem) if validate_shape else value.shape


def _update_shape(ref: Operand, value: Operand) -> Shape:
    return shapes.merge(ref.shape, value.shape, problem="Parameters and update must be the same size")


def _scatter_shape(ref: Operand, indices: Operand, updates: Operand) -> Shape:
    rows = shapes.with_rank_at_least(ref.shape, 1, "params must be at least 1-D")
    if updates.rank != 0:
        problem = "Must have updates.shape = indices.shape + params.shape[1:] or updates.shape = []"
        shapes.merge(updates.shape, shapes.join(indices.shape, rows and rows[1:]), problem=problem)
    return ref.shape


def _scatter_nd_shape(ref: Operand, indices: Operand, updates: Operand) -> Shape:
    require_updates_fit(ref.shape, indices.shape, updates.shape, "input")
    return ref.shape


Assign = define_update(
    "Assign(ref: Ref[T], value: T, *, validate_shape: bool = True, use_locking: bool = True) -> Ref[T]",
    _assign_shape,
    hints=["validate_shape"],
)
_UPDATE = "(ref: Ref[T], value: T, *, use_locking: bool = False) -> Ref[T]"
AssignAdd = define_update(f"AssignAdd{_UPDATE}", _update_shape, types={"T": NUMBER})
AssignSub = define_update(f"AssignSub{_UPDATE}", _update_shape, types={"T": NUMBER})
CountUpTo = define(
    "CountUpTo(ref: Ref[T], *, limit: int) -> T",
    shape=same_shape,
    types={"T": INDEX},
    writes=True,
    gradient=None,
)
ResourceCountUpTo = define(
    "ResourceCountUpTo(resource: Handle[T], *, limit: int) -> T",
    shape=same_shape,
    types={"T": INDEX},
    writes=True,
    gradient=None,
    rule="CountUpTo",
)


def _after(ref: Any, update: Any) -> Any:
    """What an update function returns: the ref, or a resource variable that is read after the update."""
    return ref._after(update) if hasattr(ref, "handle") else update


def _mutable(ref: Any) -> Any:
    if not (isinstance(ref, Operators) and (is_resource(ref) or ref.dtype.is_ref)):  # type: ignore[attr-defined]
        raise TypeError(f"Only a tf.Variable can be assigned to, but got {ref!r}")
    return ref


def _mirrored(update: Callable[..., Any]) -> Callable[..., Any]:
    """Under a distribution strategy, the replicas make one update together."""

    @functools.wraps(update)
    def function(ref: Any, value: TensorLike, *args: Any, **kwargs: Any) -> Any:
        if replica := get_default_graph().scopes.replica:
            return replica.update(lambda merged: update(ref, merged, *args, **kwargs), ref, value)
        return update(ref, value, *args, **kwargs)

    return function


def _refuse_replicas(op_type: str) -> None:
    replica = get_default_graph().scopes.replica
    if replica and replica.num_replicas_in_sync > 1:
        raise NotImplementedError(f"The replicas of a distribution strategy cannot merge a {op_type}.")


def declare(
    build: OpBuilder, shape: Any, dtype: Any, name: str | None, container: str, shared_name: str
) -> Tensor:
    """A variable's tensor: in one graph, the same for each declaration of a container's shared name."""
    variable = build(shape=shape, dtype=dtype, container=container, shared_name=shared_name, name=name)
    if not shared_name:
        return variable
    key = variable.op.type, variable.op.attrs["container"], shared_name
    first = next(
        op
        for op in variable.graph.get_operations()
        if op.type in VARIABLE_TYPES
        and (op.type, op.attrs["container"], op.attrs["shared_name"] or op.name) == key
    )
    if first.attrs["dtype"] != dtype or not variable.shape.is_compatible_with(first.attrs["shape"]):
        raise ValueError(f"The shared variable {shared_name} has another dtype or shape in {first.name}")
    return first.outputs[0]


def variable_op(
    shape: Any,
    dtype: Any,
    name: str = "Variable",
    set_shape: bool = True,
    container: str = "",
    shared_name: str = "",
) -> Tensor:
    """The ref tensor of a bare variable, with no initializer. Without `set_shape` its shape is unknown."""
    return declare(VariableV2, shape if set_shape else None, dtype, name, container, shared_name)


def variable_op_v2(
    shape: Any, dtype: Any, name: str = "Variable", container: str = "", shared_name: str = ""
) -> Tensor:
    """The ref tensor of a bare variable, with no initializer."""
    return variable_op(shape, dtype, name, True, container, shared_name)


def is_variable_initialized(variable: Any, name: str | None = None) -> Tensor:
    """Whether a variable has a value."""
    return (VarIsInitializedOp if is_resource(variable) else IsVariableInitialized)(variable, name=name)


@_mirrored
def assign(
    ref: Any,
    value: TensorLike,
    validate_shape: bool | None = None,
    use_locking: bool | None = None,
    name: str | None = None,
) -> Any:
    """Give a variable a new value; of another shape too, if `validate_shape` is False."""
    if isinstance(ref, Tensor) and hasattr(ref, "assign"):  # A slice of a variable.
        return ref.assign(value, name=name)
    if hasattr(ref, "handle"):  # Only the declared shape binds a resource variable.
        ref.shape.assert_is_compatible_with(getattr(value, "shape", None))
        validate_shape = ref.shape.is_fully_defined()
    return _after(
        ref, Assign(_mutable(ref), value, validate_shape=validate_shape, use_locking=use_locking, name=name)
    )


@_mirrored
def assign_add(ref: Any, value: TensorLike, use_locking: bool | None = None, name: str | None = None) -> Any:
    """Add to a variable."""
    return _after(ref, AssignAdd(_mutable(ref), value, use_locking=use_locking, name=name))


@_mirrored
def assign_sub(ref: Any, value: TensorLike, use_locking: bool | None = None, name: str | None = None) -> Any:
    """Subtract from a variable."""
    return _after(ref, AssignSub(_mutable(ref), value, use_locking=use_locking, name=name))


def count_up_to(ref: Any, limit: int, name: str | None = None) -> Tensor:
    """Add 1 to a scalar variable and give its old value; an OutOfRangeError once that reaches `limit`."""
    _refuse_replicas("CountUpTo")
    return (ResourceCountUpTo if is_resource(ref) else CountUpTo)(ref, limit=limit, name=name)


def _scatter(op_type: str, doc: str) -> Callable[..., Any]:
    build = define_update(
        f"{op_type}(ref: Ref[T], indices: Tindices, updates: T, *, use_locking: bool = False) -> Ref[T]",
        _scatter_nd_shape if "Nd" in op_type else _scatter_shape,
        types={"Tindices": INDEX} | ({} if op_type.endswith("Update") else {"T": NUMBER}),
    )

    def function(
        ref: Any, indices: TensorLike, updates: TensorLike, use_locking: bool = False, name: str | None = None
    ) -> Any:
        _refuse_replicas(op_type)
        return _after(ref, build(_mutable(ref), indices, updates, use_locking=use_locking, name=name))

    function.__name__, function.__doc__ = op_type, doc
    return function


scatter_update = _scatter("ScatterUpdate", "Replace rows of a variable. Of repeated indices, the last wins.")
scatter_add = _scatter("ScatterAdd", "Add to rows of a variable.")
scatter_sub = _scatter("ScatterSub", "Subtract from rows of a variable.")
scatter_mul = _scatter("ScatterMul", "Multiply rows of a variable.")
scatter_div = _scatter("ScatterDiv", "Divide rows of a variable.")
scatter_min = _scatter("ScatterMin", "Lower rows of a variable to the updates.")
scatter_max = _scatter("ScatterMax", "Raise rows of a variable to the updates.")
scatter_nd_update = _scatter("ScatterNdUpdate", "Replace the slices that the rows of `indices` address.")
scatter_nd_add = _scatter("ScatterNdAdd", "Add to the slices that the rows of `indices` address.")
scatter_nd_sub = _scatter("ScatterNdSub", "Subtract from the slices that the rows of `indices` address.")
