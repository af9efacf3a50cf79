"""`cond` and `case`: one op that runs one of several regions."""

from __future__ import annotations

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from graphlift.frontend import dtypes, nest
from graphlift.frontend.gradients.regions import branch_gradient
from graphlift.frontend.graph.composites import IndexedSlices, convert_to_tensor_or_composite
from graphlift.frontend.graph.convert import constant, constant_value, convert_to_tensor
from graphlift.frontend.graph.defining.builder import define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.graph.scopes import control_dependencies, get_default_graph, name_scope
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.shaping import reshape
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.control.basics import Assert, check_same_nesting, with_dependencies
from graphlift.frontend.ops.math import elementwise


def _if_shape(
    pred: Operand, captures: list[Operand], *, then_branch: Region, else_branch: Region
) -> list[Shape]:
    if pred.rank and pred.size not in (None, 1):
        raise ValueError(f"Shape must be rank 0 but is rank {pred.rank}: the predicate must be a scalar")
    pairs: Any = zip(then_branch.results, else_branch.results)
    return [a.shape.most_specific_compatible_shape(b.shape).sizes for a, b in pairs]


def _if_needs(op: Operation, output: Tensor | None) -> list[Any]:
    return op.inputs[:1] if output is None else [region.results[output.value_index] for region in op.regions]


def _if_gradient(op: Operation, *gradients: Any, wanted: Sequence[bool]) -> list[Any]:
    return branch_gradient(op, gradients, wanted, functools.partial(choose, op.inputs[0]))


If = define(
    "If(cond: bool, captures: Each[Tin], *, then_branch: region, else_branch: region, Tout: list[dtype])"
    " -> Each[Tout]",
    shape=_if_shape,
    needs=_if_needs,
    gradient=_if_gradient,
    reopen=lambda op: attach_branches(op),
    takes_opaque=True,
)


def choose(pred: Tensor, branches: Sequence[Region], name: str = "If") -> list[Tensor]:
    """Close two regions, whose results agree in number and dtype, into an If op."""
    captures = list(dict.fromkeys(tensor for branch in branches for tensor in branch.captures()))
    types = [result.dtype for result in branches[0].results if result is not None]
    op = If.build(pred, captures, then_branch=branches[0], else_branch=branches[1], Tout=types, name=name)
    attach_branches(op)
    return op.outputs[: len(types)]


def attach_branches(op: Operation) -> None:
    """Let later ops use what the branches of `op` compute."""
    for branch in op.regions:
        branch.export = functools.cache(functools.partial(_export, op, branch))
        branch.escape = functools.cache(functools.partial(_escape, op, branch))


def _export(op: Operation, branch: Region, tensor: Tensor) -> Tensor:
    """A new output of `op`: `tensor` if its branch is taken, and otherwise a value that must not be used."""
    for region in op.regions:
        region.results.append(tensor if region is branch else None)
    op.attrs["Tout"] += (tensor.dtype.base_dtype,)
    return op.add_output(Operand(tensor.dtype.base_dtype, tensor.static.shape))


def _escape(op: Operation, branch: Region, node: Tensor | Operation) -> Tensor:
    """`node` for use after the cond, such as an update op in a collection. Fails if its branch is not run."""
    graph, pred = op.graph, op.inputs[0]
    with graph.as_default(), graph.name_scope(f"{op.name}/"):
        if isinstance(node, Operation):
            with graph.building(branch):
                value = with_dependencies([node], constant(True))
        else:
            value = node
        with graph.building(op.region):
            taken = pred if branch is op.regions[0] else elementwise.logical_not(pred)
            guard = Assert(taken, [f"'{node.name}' is used after a cond whose other branch was taken"])
            return with_dependencies([guard], branch.export(value))


def _as_result(side: bool, value: Any) -> Any:
    if isinstance(value, Operation):  # Its result is the predicate.
        return with_dependencies([value], constant(side))
    return value if hasattr(value, "_components") else convert_to_tensor_or_composite(value)


def _build_branch(function: Callable[[], Any] | None, side: bool) -> tuple[Region, Any]:
    graph, label = get_default_graph(), "true_fn" if side else "false_fn"
    if not callable(function):
        raise TypeError(f"{label} must be callable.")
    region = Region(graph, "branch")
    with graph.building(region):
        returned = function()
        if returned is None:
            raise ValueError(f"{label} must have a return value.")
        return region, nest.map_structure(functools.partial(_as_result, side), returned)


def _widened(rows: IndexedSlices, pair: Sequence[IndexedSlices]) -> IndexedSlices:
    """`rows`, with int64 indices and sizes wherever the two branches' dtypes differ."""
    first, second = (x._components()[1:] for x in pair)
    if len(first) != len(second):
        raise ValueError("The IndexedSlices of true_fn and false_fn must both have a dense_shape, or neither")
    parts = zip(rows._components()[1:], first, second)
    return IndexedSlices(
        rows.values, *(x if a.dtype == b.dtype else cast(x, dtypes.int64) for x, a, b in parts)
    )


def _close(regions: Sequence[Region], returned: Sequence[Any], strict: bool) -> Any:
    """Set the results of both branches, and return their common structure."""
    if not strict:
        returned = [r[0] if isinstance(r, list | tuple) and len(r) == 1 else r for r in returned]
    try:
        check_same_nesting(returned[0], returned[1])
    except (TypeError, ValueError) as error:
        raise ValueError(
            f"true_fn and false_fn must return the same number and nesting of results: {error}"
        ) from None
    leaves = [nest.flatten(r) for r in returned]
    for position, pair in enumerate(zip(*leaves)):
        mixed = type(pair[0]) is not type(pair[1])
        if mixed and not any(isinstance(x, IndexedSlices) for x in pair):
            raise ValueError(
                f"true_fn and false_fn return different kinds of value: {pair[0]!r} and {pair[1]!r}"
            )
        for region, own in zip(regions, leaves):
            with region.graph.building(region):
                own[position] = convert_to_tensor(own[position]) if mixed else own[position]
                if isinstance(own[position], IndexedSlices):
                    own[position] = _widened(own[position], pair)
                region.results += map(region.graph.reach, nest.flatten(own[position], expand_composites=True))
        if pair[0].dtype.base_dtype != pair[1].dtype.base_dtype:
            found = ", ".join(x.dtype.name for x in pair)
            raise ValueError(f"Outputs of true_fn and false_fn must have the same type: {found}")
    return nest.pack_sequence_as(returned[0], leaves[0])


def cond(
    pred: TensorLike,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    strict: bool = False,
    name: str | None = None,
    fn1: Callable[[], Any] | None = None,
    fn2: Callable[[], Any] | None = None,
) -> Any:
    """The results of `true_fn()` if `pred` holds, else those of `false_fn()`.

    Only the ops that the chosen function builds are run. Unless `strict`, a list of one result is unwrapped.
    """
    if (true_fn and fn1) or (false_fn and fn2):
        raise TypeError("cond(): true_fn and fn1, or false_fn and fn2, may not be set simultaneously.")
    true_fn, false_fn = true_fn or fn1, false_fn or fn2
    if isinstance(pred, bool):
        raise TypeError("pred must not be a Python bool")
    with name_scope(name, "cond", [pred]):
        pred = convert_to_tensor(pred, name="pred")
        # One read, so that the gradient takes the same branch even if a variable decides and then changes.
        pred = reshape(pred, [], "pred_id") if pred.op.type == "Identity" or pred.dtype.is_ref else pred
        regions, returned = zip(_build_branch(true_fn, True), _build_branch(false_fn, False))
        structure = _close(regions, returned, strict)
        # Each result gets an op of its own, so that waiting for one does not run the others.
        outputs = [identity(output, "Merge") for output in choose(pred, regions)]
        return nest.pack_sequence_as(structure, outputs, expand_composites=True)


def smart_constant_value(pred: Any) -> Any:
    """The value of a predicate, if it is known while building."""
    if not hasattr(pred, "dtype") and pred not in (0, 1):
        raise TypeError(f"`pred` must be a Tensor, or a Python bool, or 1 or 0. Found instead: {pred!r}")
    value = constant_value(pred)
    return bool(value) if getattr(value, "size", 1) == 1 and value in (0, 1) else value


def smart_cond(
    pred: Any,
    true_fn: Callable[[], Any] | None = None,
    false_fn: Callable[[], Any] | None = None,
    name: str | None = None,
) -> Any:
    """`cond`, except that only one function is called if `pred` is known while building."""
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("`true_fn` and `false_fn` must be callable.")
    known = smart_constant_value(pred)
    return cond(pred, true_fn, false_fn, name=name) if known is None else true_fn() if known else false_fn()


def smart_case(
    pred_fn_pairs: Any,
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    name: str = "smart_case",
) -> Any:
    """`case`, except that a function is not called if its predicate is known to rule it out."""
    pairs = [pair for pair in _pairs(pred_fn_pairs) if smart_constant_value(pair[0]) is not False]
    for index, (pred, function) in enumerate(pairs):
        if smart_constant_value(pred):
            if exclusive and len(pairs) > 1:
                return case([(other, function) for other, _ in pairs], None, True, name=name)
            return case(pairs[:index], function, name=name) if index else function()
    return case(pairs, default, exclusive, name=name)


def _pairs(pred_fn_pairs: Any) -> list[Any]:
    if isinstance(pred_fn_pairs, Mapping):
        pairs = list(pred_fn_pairs.items())
        pairs = sorted(pairs, key=lambda pair: pair[0].name) if type(pred_fn_pairs) is dict else pairs
    else:
        pairs = list(pred_fn_pairs)
    if not all(isinstance(pair, tuple) and len(pair) == 2 and callable(pair[1]) for pair in pairs):
        raise TypeError("Each entry in pred_fn_pairs must be a 2-tuple of a predicate and a callable")
    return pairs


def _first_true(pairs: Sequence[Any], default: Callable[[], Any], strict: bool) -> Any:
    """A balanced tree of conds, so that many cases do not nest deeply."""
    if len(pairs) == 1:
        return cond(pairs[0][0], pairs[0][1], default, strict)
    early, late = pairs[: len(pairs) // 2], pairs[len(pairs) // 2 :]
    any_early = functools.reduce(elementwise.logical_or, (pred for pred, _ in early))
    pick_early = (lambda: _first_true(early[:-1], early[-1][1], strict)) if early[1:] else early[0][1]
    return cond(any_early, pick_early, lambda: _first_true(late, default, strict), strict)


def case(
    pred_fn_pairs: Any,
    default: Callable[[], Any] | None = None,
    exclusive: bool = False,
    strict: bool = False,
    name: str = "case",
) -> Any:
    """The results of the function of the first true predicate, or else of `default`.

    The run fails if none is true and there is no default, or if several are true and `exclusive` is set.
    """
    pairs = _pairs(pred_fn_pairs)
    if not pairs and default is None:
        raise ValueError("pred_fn_pairs must not be empty if there is no default")
    with name_scope(name, "case", [pred for pred, _ in pairs]):
        pairs = [(convert_to_tensor(pred, dtypes.bool), function) for pred, function in pairs]
        guards = []
        if pairs and (exclusive or default is None):
            flags = [cast(pred, dtypes.int32) for pred, _ in pairs]
            count, shown = elementwise.add_n(flags), stack(flags)
            if exclusive:
                guards.append(
                    Assert(count <= 1, ["Input error: more than 1 conditions evaluated as True:", shown], -1)
                )
            if default is None:
                guards.append(
                    Assert(count > 0, ["Input error: None of conditions evaluated as True:", shown], -1)
                )
        if default is None:
            pairs, default = pairs[:-1], pairs[-1][1]
        with control_dependencies(guards):
            return _first_true(pairs, default, strict) if pairs else nest.map_structure(identity, default())


def switch_case(
    branch_index: Tensor, branch_fns: Any, default: Callable[[], Any] | None = None, name: str = "switch_case"
) -> Any:
    """The results of the function numbered `branch_index`; failing that, of `default` or the last one."""
    entries = list(branch_fns.items() if isinstance(branch_fns, Mapping) else branch_fns)
    functions = dict(enumerate(entries) if all(map(callable, entries)) else entries)
    if any(isinstance(key, Tensor) for key in functions):
        raise TypeError("Each key of branch_fns must be a Python `int`, and not a tensor")
    if sorted(functions) != list(range(len(entries))) or not entries:
        raise ValueError("branch indices (keys) must form contiguous range of [0 to the number of branches)")
    with name_scope(name, "switch_case", [branch_index]) as scope:
        index = convert_to_tensor(branch_index)
        if not index.dtype.is_integer:
            raise TypeError(f"branch_index must be an integer, but has type {index.dtype.name}")
        last: Any = default or functions.pop(len(entries) - 1)
        pairs = [(elementwise.equal(index, i), fn) for i, fn in functions.items()]
        return case(pairs, last, strict=True, name=scope)
