"""Chooses ops and tensors by name, by a test, or by walking the graph. A cond or a loop is one op."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Operation, Tensor


def _is_enclosed(op: Operation) -> bool:
    return op.region is not None and op.region.owner is not None


def _elements(given: Any, kind: type, check_graph: bool, allow_graph: bool, ignore_others: bool) -> list[Any]:
    if isinstance(given, Graph):
        if not allow_graph:
            raise TypeError("allow_graph is False: cannot convert a tf.Graph.")
        ops = [op for op in given.get_operations() if not _is_enclosed(op)]
        return ops if kind is Operation else [y for op in ops for y in op.outputs]
    found = [given] if isinstance(given, Operation | Tensor) else list(getattr(given, "ops", given))
    if not ignore_others and (strays := [x for x in found if not isinstance(x, kind)]):
        raise TypeError(f"Expected a type in (tf.{kind.__name__}), got: {type(strays[0])}")
    if check_graph and len({x.graph for x in found}) > 1:
        raise ValueError("Operation does not belong to given graph")
    return [x for x in found if isinstance(x, kind)]


def make_list_of_op(
    ops: Any, check_graph: bool = True, allow_graph: bool = True, ignore_ts: bool = False
) -> list[Operation]:
    """The ops of a graph or of an iterable, or one op, as a list."""
    return _elements(ops, Operation, check_graph, allow_graph, ignore_ts)


def make_list_of_t(
    ts: Any, check_graph: bool = True, allow_graph: bool = True, ignore_ops: bool = False
) -> list[Tensor]:
    """The tensors of a graph or of an iterable, or one tensor, as a list."""
    return _elements(ts, Tensor, check_graph, allow_graph, ignore_ops)


def get_tensors(graph: Graph) -> list[Tensor]:
    """The outputs of all ops."""
    return make_list_of_t(graph)


def get_generating_ops(ts: Any) -> list[Operation]:
    """The op of each tensor."""
    return [x.op for x in make_list_of_t(ts, allow_graph=False)]


def get_consuming_ops(ts: Any) -> list[Operation]:
    """The ops that take any of the tensors, each once."""
    found = (op for x in make_list_of_t(ts, allow_graph=False) for op in x.consumers())
    return [op for op in dict.fromkeys(found) if not _is_enclosed(op)]


def filter_ops(ops: Any, positive_filter: Any) -> list[Operation]:
    """The ops that pass a test; all of them if it is True."""
    return [op for op in make_list_of_op(ops) if positive_filter is True or positive_filter(op)]


def filter_ts(ops: Any, positive_filter: Any) -> list[Tensor]:
    """The inputs and outputs of `ops` that pass a test; all of them if it is True."""
    ops = make_list_of_op(ops)
    found = dict.fromkeys([x for op in ops for x in op.inputs] + [y for op in ops for y in op.outputs])
    return [x for x in found if positive_filter is True or positive_filter(x)]


def filter_ops_from_regex(ops: Any, regex: Any) -> list[Operation]:
    """The ops in whose names the pattern is found."""
    return filter_ops(ops, lambda op: re.search(regex, op.name))


def filter_ts_from_regex(ops: Any, regex: Any) -> list[Tensor]:
    """The inputs and outputs of `ops` in whose names the pattern is found."""
    return filter_ts(ops, lambda x: re.search(regex, x.name))


def get_name_scope_ops(ops: Any, scope: str) -> list[Operation]:
    """The ops that are called `scope`, or lie under it."""
    return filter_ops_from_regex(ops, f"^{scope.removesuffix('/')}(/.*)?$")


def _select(kind: type, given: Iterable[Any], graph: Graph | None, positive_filter: Any) -> list[Any]:
    found: list[Any] = []
    for entry in given:
        if not isinstance(entry, str | re.Pattern):
            found += _elements(entry, kind, True, True, True)
        elif graph is None:
            raise ValueError("Use the keyword argument 'graph' to use regex.")
        else:
            found += (filter_ops_from_regex if kind is Operation else filter_ts_from_regex)(graph, entry)
    return [x for x in dict.fromkeys(found) if positive_filter is None or positive_filter(x)]


def select_ops(*args: Any, graph: Graph | None = None, positive_filter: Any = None) -> list[Operation]:
    """The ops that are given, or whose names match the patterns that are."""
    return _select(Operation, args, graph, positive_filter)


def select_ts(*args: Any, graph: Graph | None = None, positive_filter: Any = None) -> list[Tensor]:
    """The tensors that are given, or whose names match the patterns that are."""
    return _select(Tensor, args, graph, positive_filter)


def _walk(
    seeds: Any,
    step: Callable[[Operation], Iterable[Operation]],
    first_step: Callable[[Any], list[Operation]],
    inclusive: bool,
    within_ops: Any,
    within_ops_fn: Any,
) -> list[Operation]:
    seeds = [seeds] if isinstance(seeds, Operation | Tensor) else list(seeds)
    seeds = first_step(seeds) if seeds and isinstance(seeds[0], Tensor) else make_list_of_op(seeds)
    allowed = set(make_list_of_op(within_ops, allow_graph=False)) if within_ops else None
    found = [op for op in dict.fromkeys(seeds) if allowed is None or op in allowed]
    count, seen = len(found), set(found)
    for op in found:
        for other in step(op):
            is_allowed = allowed is None or other in allowed
            if other not in seen and is_allowed and (within_ops_fn is None or within_ops_fn(other)):
                seen.add(other)
                found.append(other)
    return found if inclusive else found[count:]


def get_forward_walk_ops(
    seed_ops: Any,
    inclusive: bool = True,
    within_ops: Any = None,
    within_ops_fn: Any = None,
    stop_at_ts: Any = (),
) -> list[Operation]:
    """The ops that depend on some ops or tensors, by paths that avoid `stop_at_ts`."""
    stops = set(make_list_of_t(stop_at_ts))
    step = lambda op: get_consuming_ops(y for y in op.outputs if y not in stops)
    return _walk(seed_ops, step, get_consuming_ops, inclusive, within_ops, within_ops_fn)


def get_backward_walk_ops(
    seed_ops: Any,
    inclusive: bool = True,
    within_ops: Any = None,
    within_ops_fn: Any = None,
    stop_at_ts: Any = (),
    control_inputs: bool = False,
) -> list[Operation]:
    """The ops that some ops or tensors depend on, by paths that avoid `stop_at_ts`."""
    stops = set(make_list_of_t(stop_at_ts))
    step = lambda op: [x.op for x in op.inputs if x not in stops] + op.control_inputs * control_inputs
    return _walk(seed_ops, step, get_generating_ops, inclusive, within_ops, within_ops_fn)


def _both_walks(
    forward_seed_ops: Any,
    backward_seed_ops: Any,
    forward_inclusive: bool = True,
    backward_inclusive: bool = True,
    within_ops: Any = None,
    within_ops_fn: Any = None,
) -> tuple[list[Operation], list[Operation]]:
    return (
        get_forward_walk_ops(forward_seed_ops, forward_inclusive, within_ops, within_ops_fn),
        get_backward_walk_ops(backward_seed_ops, backward_inclusive, within_ops, within_ops_fn),
    )


def get_walks_intersection_ops(*args: Any, **kwargs: Any) -> list[Operation]:
    """The ops that both a forward walk from the first argument and a backward one from the second reach."""
    forward, backward = _both_walks(*args, **kwargs)
    return list(filter(set(backward).__contains__, forward))


def get_walks_union_ops(*args: Any, **kwargs: Any) -> list[Operation]:
    """The ops that either of those walks reaches."""
    forward, backward = _both_walks(*args, **kwargs)
    return list(dict.fromkeys(forward + backward))


class SubGraphView:
    """Some ops, with the tensors that enter them and those that leave them."""

    def __init__(self, inside_ops: Any = ()) -> None:
        self.ops = make_list_of_op(inside_ops)
        self.graph = self.ops[0].graph if self.ops else None
        inside = set(self.ops)
        self.inputs = list(dict.fromkeys(x for op in self.ops for x in op.inputs if x.op not in inside))
        is_internal = lambda y: y.consumers() and inside.issuperset(y.consumers())
        self.outputs = [y for op in self.ops for y in op.outputs if not is_internal(y)]


def make_view(*args: Any, **kwargs: Any) -> SubGraphView:
    """The view of the ops that `select_ops` chooses."""
    return SubGraphView(select_ops(*args, **kwargs))


def make_view_from_scope(scope: str, graph: Graph) -> SubGraphView:
    """The view of the ops under a name scope."""
    return SubGraphView(get_name_scope_ops(graph, scope))
