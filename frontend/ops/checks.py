"""Assertions on values, ranks and dtypes. What is seen to fail while building raises at once."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from typing import Any

import ml_dtypes
import numpy as np

from graphlift.formats import errors
from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor, convert_to_tensor_or_composite
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.builder import define, renamed
from graphlift.frontend.graph.defining.shapes import same_shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.scopes import control_dependencies, get_default_graph, name_scope
from graphlift.frontend.ops.array import shaping
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.control.basics import Assert, group, no_op, with_dependencies
from graphlift.frontend.ops.math import elementwise
from graphlift.frontend.ops.math.reductions import reduce_all, reduce_any
from graphlift.frontend.tensor_shape import Dimension

CheckNumerics = define(
    "CheckNumerics(tensor: T, *, message: str) -> T",
    shape=same_shape,
    types={"T": dtypes.FLOAT},
    gradient=lambda op, gradient: check_numerics(gradient, f"In the gradient: {op.attrs['message']}"),
)


def check_numerics(tensor: TensorLike, message: str, name: str | None = None) -> Tensor:
    """`tensor`, which fails the run if it, or its gradient, holds a NaN or an infinity."""
    return CheckNumerics(tensor, message=message, name=name)


def verify_tensor_all_finite(
    t: TensorLike = None, msg: Any = None, name: str | None = None, x: TensorLike = None, message: Any = None
) -> Tensor:
    """`x`, which fails the run if it holds a NaN or an infinity. Its gradient is not checked."""
    x = renamed("x", x, "t", t)
    with name_scope(name, "VerifyFinite", [x]):
        x = convert_to_tensor(x, name="x")
        return with_dependencies([check_numerics(x, renamed("message", message, "msg", msg))], x)


def add_check_numerics_ops() -> Operation:
    """An op that checks every floating-point tensor of the default graph, outside conds and loops."""
    tensors = [x for op in get_default_graph().get_operations() for x in op.outputs]
    return group([check_numerics(x, x.name) for x in tensors if x.dtype.is_floating and not x.dtype.is_ref])


def _assert_all(
    holds: Tensor, claim: str, shown: list[Tensor], data: Any, summarize: Any, message: Any
) -> Any:
    if data is None:
        data = [f"Condition {claim} did not hold element-wise:"]
        for label, tensor in zip("xy", shown):
            data += [f"{label} ({tensor.name}) = ", tensor]
    data = [*([] if message is None else [message]), *data]
    condition = reduce_all(holds)
    if condition.static.value is not None and not condition.static.value:
        parts = [x.static.value if isinstance(x, Tensor) and x.static.value is not None else x for x in data]
        raise errors.InvalidArgumentError(None, None, "\n".join(map(str, parts)))
    return Assert(condition, data, summarize)


def _comparison(default_name: str, symbol: str, compare: Callable[..., Tensor]) -> Callable[..., Operation]:
    def function(
        x: TensorLike,
        y: TensorLike,
        data: Any = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x, y]):
            sides = [convert_to_tensor(x, name="x"), convert_to_tensor(y, name="y")]
            return _assert_all(compare(*sides), f"x {symbol} y", sides, data, summarize, message)

    function.__doc__ = f"An op that fails unless x {symbol} y everywhere."
    return function


def _sign(default_name: str, symbol: str, compare: Callable[..., Tensor]) -> Callable[..., Operation]:
    def function(
        x: TensorLike,
        data: Any = None,
        summarize: int | None = None,
        message: Any = None,
        name: str | None = None,
    ) -> Operation:
        with name_scope(name, default_name, [x]):
            x = convert_to_tensor(x, name="x")
            return _assert_all(compare(x, 0), f"x {symbol} 0", [x], data, summarize, message)

    function.__doc__ = f"An op that fails unless x {symbol} 0 everywhere."
    return function


assert_equal = _comparison("assert_equal", "==", elementwise.equal)
assert_none_equal = _comparison("assert_none_equal", "!=", elementwise.not_equal)
assert_less = _comparison("assert_less", "<", elementwise.less)
assert_less_equal = _comparison("assert_less_equal", "<=", elementwise.less_equal)
assert_greater = _comparison("assert_greater", ">", elementwise.greater)
assert_greater_equal = _comparison("assert_greater_equal", ">=", elementwise.greater_equal)
assert_negative = _sign("assert_negative", "<", elementwise.less)
assert_non_positive = _sign("assert_non_positive", "<=", elementwise.less_equal)
assert_positive = _sign("assert_positive", ">", elementwise.greater)
assert_non_negative = _sign("assert_non_negative", ">=", elementwise.greater_equal)


def assert_near(
    x: TensorLike,
    y: TensorLike,
    rtol: TensorLike = None,
    atol: TensorLike = None,
    data: Any = None,
    summarize: int | None = None,
    message: Any = None,
    name: str | None = None,
) -> Operation:
    """An op that fails unless |x - y| < atol + rtol |y|. Both default to ten times the dtype's epsilon."""
    with name_scope(name, "assert_near", [x, y]):
        x = convert_to_tensor(x, name="x")
        y = convert_to_tensor(y, x.dtype, "y")
        default = 10 * float(ml_dtypes.finfo(x.dtype.numpy).eps)
        rtol, atol = (default if given is None else given for given in (rtol, atol))
        holds = elementwise.abs(x - y) < atol + rtol * elementwise.abs(y)
        if data is None:
            data = [f"x and y not equal to tolerance rtol = {rtol}, atol = {atol}", x, y]
        return Assert(reduce_all(holds), [message or "", *data], summarize)


def _as_rank(value: TensorLike) -> Tensor:
    rank = convert_to_tensor(value, name="rank", preferred_dtype=dtypes.int32)
    if rank.dtype.base_dtype is not dtypes.int32:
        raise TypeError(f"{rank.name} must be of type {dtypes.int32}")
    if rank.static.rank:
        raise ValueError(f"Rank must be a scalar. Received shape {rank.shape}")
    if rank.static.rank == 0:
        return rank
    check = Assert(elementwise.equal(shaping.rank(rank), 0), ["Rank must be a scalar. Received rank: ", rank])
    return shaping.reshape(with_dependencies([check], rank), [-1])[0]


def _assert_rank(x: Any, ranks: Iterable[Any], relation: str, data: Any, summarize: Any, message: Any) -> Any:
    x = convert_to_tensor_or_composite(x, name="x")
    wanted = [_as_rank(rank) for rank in ranks]
    values = [rank.static.scalar("rank") for rank in wanted]
    label = "" if isinstance(x, SparseTensor) else x.name
    demand, at_least = f"Tensor {label} must have {relation}", relation.endswith("least")
    if x.shape.ndims is not None and None not in values:
        if not (np.greater_equal if at_least else np.equal)(x.shape.ndims, values).any():
            found = f"Received rank {x.shape.ndims}, shape {x.shape}"
            raise ValueError(f"{message or ''}.  {demand} {', '.join(map(str, values))}.  {found}")
        return no_op("static_checks_determined_all_ok")
    holds = (elementwise.greater_equal if at_least else elementwise.equal)(shaping.rank(x), wanted)
    if data is None:
        data = [message or "", demand, *wanted, "Received shape: ", shaping.shape(x)]
    return Assert(reduce_any(holds), data, summarize)


def assert_rank(
    x: TensorLike, rank: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None
) -> Operation:
    """An op that fails unless `x` has this rank."""
    with name_scope(name, "assert_rank", [x]):
        return _assert_rank(x, [rank], "rank", data, summarize, message)


def assert_rank_at_least(
    x: TensorLike, rank: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None
) -> Operation:
    """An op that fails unless `x` has this rank or a higher one."""
    with name_scope(name, "assert_rank_at_least", [x]):
        return _assert_rank(x, [rank], "rank at least", data, summarize, message)


def assert_rank_in(
    x: TensorLike, ranks: Any, data: Any = None, summarize: Any = None, message: Any = None, name: Any = None
) -> Operation:
    """An op that fails unless `x` has one of these ranks."""
    with name_scope(name, "assert_rank_in", [x]):
        return _assert_rank(x, ranks, "rank in", data, summarize, message)


def _declared_sizes(x: Tensor, declared: Any, message: Any) -> tuple[Operation, list[tuple[int, Any]]]:
    """The check of the rank that a declaration implies, and the size or symbol that it gives each axis."""
    if not (hasattr(declared, "__iter__") or hasattr(declared, "__getitem__")):
        raise ValueError(
            f"{message}.  Tensor {x.name}.  Specified shape must be an iterable.  An iterable has the "
            f"attribute `__iter__` or `__getitem__`.  Received specified shape: {declared}"
        )
    entries = list(declared)
    dots = [i for i, entry in enumerate(entries) if entry is ... or (isinstance(entry, str) and entry == "*")]
    if any(dots):
        raise ValueError(
            f"{message}.  Tensor {x.name} specified shape index {dots[-1]}.  Symbol `...` or `*` for a "
            "variable number of unspecified dimensions is only allowed as the first entry"
        )
    count = len(entries) - len(dots)
    if dots:
        check = assert_rank_at_least(x, count if count > 1 else 0, message=message)
        return check, list(enumerate(entries[1:], -count))
    if count > 1:
        return assert_rank(x, count, message=message), list(enumerate(entries))
    return assert_rank_in(x, [0, 1], message=message), [(0, entries[0] if entries else 1)]


def _size_along(x: Tensor, axis: int) -> Any:
    """An int if it is known. A scalar counts as a vector of one."""
    sizes = (1,) if x.static.shape == () else x.static.shape
    if sizes and sizes[axis] is not None:
        return sizes[axis]
    return concat([[1], shaping.shape(x)] if axis < 0 else [shaping.shape(x), [1]], 0)[axis]


def assert_shapes(
    shapes: Any, data: Any = None, summarize: Any = None, message: Any = None, name: str | None = None
) -> Operation:
    """An op that fails unless each of some pairs `(tensor, sizes)` agrees.

    A size is a number, None or "." for any, or a symbol that stands for the same size wherever it occurs.
    A leading `...` or "*" stands for any further axes.
    """
    pairs = list(shapes.items() if isinstance(shapes, Mapping) else shapes)
    message, checks = message or "", []
    symbols: dict[Any, tuple[Any, str]] = {}
    with name_scope(name, "assert_shapes", [x for x, _ in pairs]):
        for x, declared in ((convert_to_tensor(x), sizes) for x, sizes in pairs if sizes is not None):
            has_rank, entries = _declared_sizes(x, declared, message)
            checks.append(has_rank)
            for axis, entry in entries:
                entry = entry.value if isinstance(entry, Dimension) else entry
                if entry is None or entry == ".":
                    continue
                with control_dependencies([has_rank]):
                    found = _size_along(x, axis)
                if isinstance(entry, int | np.integer) or (isinstance(entry, str) and entry.isdecimal()):
                    wanted, source = int(entry), "Specified explicitly"
                else:
                    own = found, f"Specified by tensor {x.name} dimension {axis}"
                    wanted, source = symbols.setdefault(entry, own)
                demand = [f"Tensor {x.name} dimension", axis, "must have size", wanted]
                if isinstance(found, Tensor) or isinstance(wanted, Tensor):
                    shown = [message, source, *demand, "Received shape: ", shaping.shape(x)]
                    checks.append(Assert(elementwise.equal(found, wanted), data or shown, summarize))
                elif found != wanted:
                    received = f"Received size {found}, shape {x.shape}"
                    raise ValueError(f"{message}.  {source}.  {' '.join(map(str, demand))}.  {received}")
        return group(checks)


def assert_proper_iterable(values: Any) -> None:
    """Raise TypeError unless `values` is a collection, and not one tensor, array or string."""
    if isinstance(values, Tensor | SparseTensor | np.ndarray | str | bytes):
        raise TypeError(f'Expected argument "values" to be a "proper" iterable.  Found: {type(values)}')
    if not hasattr(values, "__iter__"):
        raise TypeError(f'Expected argument "values" to be iterable.  Found: {type(values)}')


def is_numeric_tensor(tensor: Any) -> bool:
    """Whether this is a Tensor of numbers."""
    return isinstance(tensor, Tensor) and tensor.dtype in dtypes.NUMBER + dtypes.QUANTIZED


def _monotonic(default_name: str, compare: Callable[..., Tensor], doc: str) -> Callable[..., Tensor]:
    def function(x: TensorLike, name: str | None = None) -> Tensor:
        with name_scope(name, default_name, [x]):
            flat = shaping.reshape(x, [-1])
            return reduce_all(compare(flat[:-1], flat[1:]))

    function.__doc__ = f"Whether each entry, in row-major order, is {doc} the next."
    return function


is_non_decreasing = _monotonic("is_non_decreasing", elementwise.less_equal, "at most")
is_strictly_increasing = _monotonic("is_strictly_increasing", elementwise.less, "less than")


def assert_type(tensor: TensorLike, tf_type: Any, message: Any = None, name: str | None = None) -> Operation:
    """Raise TypeError unless `tensor` has this dtype. The op returned does nothing."""
    with name_scope(name, "assert_type", [tensor]):
        tensor = convert_to_tensor(tensor, name="tensor")
        if tensor.dtype.base_dtype != tf_type:
            raise TypeError(f"{message or ''}  {tensor.name} must be of type {tf_type}")
        return no_op("statically_determined_correct_type")


def assert_integer(x: TensorLike, message: Any = None, name: str | None = None) -> Operation:
    """Raise TypeError unless `x` has an integer dtype. The op returned does nothing."""
    with name_scope(name, "assert_integer", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_integer:
            raise TypeError(f'{message or ""}  Expected "x" to be integer type.  Found: {x}')
        return no_op("statically_determined_was_integer")


def assert_scalar(tensor: TensorLike, name: str | None = None, message: Any = None) -> Tensor:
    """`tensor`, which must be known to have rank 0."""
    with name_scope(name, "assert_scalar", [tensor]) as scope:
        tensor = convert_to_tensor(tensor, name=scope)
        if tensor.static.rank != 0:
            raise ValueError(
                f"{message or ''}Expected scalar shape for {tensor.name}, saw shape: {tensor.shape}."
            )
        return tensor


def assert_same_float_dtype(tensors: Iterable[Any] | None = None, dtype: Any = None) -> Any:
    """The one floating-point dtype of `tensors` and `dtype`; float32 if none is given."""
    found = {x.dtype.base_dtype for x in tensors or () if x is not None} | ({dtype} if dtype else set())
    if len(found) > 1:
        raise ValueError(f"The tensors must be of the same type, but are {sorted(map(repr, found))}.")
    only = found.pop() if found else dtypes.float32
    if not only.is_floating:
        raise ValueError(f"Expected floating point type, got {only}.")
    return only
