"""`replicate`: one op that runs a region once for each replica, and the ops that replicas exchange with."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.copying import with_bodies
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.builder import OpBuilder, define
from graphlift.frontend.graph.defining.shapes import Operand, Shape
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.graph.scopes import get_default_graph, name_scope
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.control.basics import with_dependencies

KIND = "replica"
REPLICATED = "_tpu_replicate"
"""The annotation of an op that runs on every replica. It holds the name of the computation."""
_COUNT = object()


def _stacked(replicas: int, result: Any) -> Shape:
    return None if result.static.shape is None else (replicas, *result.static.shape)


def _needs(op: Operation, item: Tensor | None) -> list[Any]:
    """The op always computes the results that it was built with, and so has their effects."""
    body = op.attrs["body"]
    if item is None:
        return [*op.inputs[: len(body.parameters)], *op.outputs[: op.attrs["returned"]]]
    return [body.results[item.value_index]] if item.op is op else []


def _attach(op: Operation) -> None:
    op.attrs["body"].escape = functools.cache(functools.partial(_escape, op))


def _escape(op: Operation, node: Tensor | Operation) -> Tensor:
    """The first replica's value of a tensor, for use outside."""
    graph, body = op.graph, op.attrs["body"]
    with graph.as_default(), graph.name_scope(f"{op.name}/"):
        with graph.building(body):
            body.results.append(_as_result(node))
        dtype = body.results[-1].dtype.base_dtype
        op.attrs["Tout"] += (dtype,)
        with graph.building(op.region):
            return op.add_output(Operand(dtype, _stacked(op.attrs["replicas"], body.results[-1])))[0]


Replicate = define(
    "Replicate(inputs: Each[T], captures: Each[Tin], *, body: region, replicas: int, returned: int,"
    " Tout: list[dtype]) -> Each[Tout]",
    shape=lambda inputs, captures, *, body, replicas: [_stacked(replicas, x) for x in body.results],
    needs=_needs,
    reopen=_attach,
    gradient=None,
    hints=("returned",),
    exportable=False,
)
CrossReplicaSum: OpBuilder = define(
    "CrossReplicaSum(input: T, group_assignment: int32) -> T",
    shape=lambda input, group_assignment: input.shape,
    types={"T": dtypes.NUMBER},
    constant=["group_assignment"],
    gradient=lambda op, gradient: [CrossReplicaSum(gradient, op.inputs[1]), None],
)
ReplicaId = define("ReplicaId() -> int32", shape=shapes.scalar_shape, gradient=None)


def _as_result(value: Any) -> Tensor:
    if isinstance(value, Operation):
        return with_dependencies([value], constant(True))
    return get_default_graph().reach(convert_to_tensor(value))


def replicate(
    function: Callable[..., Any], inputs: Sequence[TensorLike], replicas: int, name: str = "replicate"
) -> Any:
    """Run `function(*rows)` on each replica, which gets its own row of each of `inputs`.

    `replicas` counts those of all processes; `inputs` have a row for each replica of this one. The results
    have a row for every replica; an op among them is replaced with one that waits for the whole. All replicas
    see the same variables and outer tensors, and draw their own random numbers. A variable that replicas
    update differently keeps the first replica's value.
    """
    graph = get_default_graph()
    if replica_count() is not None:
        raise NotImplementedError("A replicated computation cannot hold another")
    with name_scope(name):
        inputs = [convert_to_tensor(x) for x in inputs]
        # A constant would be written into the executable, which other processes share.
        inputs = [identity(x) if x.op.type == "Const" else x for x in inputs]
    region = Region(graph, KIND)
    for x in inputs:
        if x.static.shape == ():
            raise ValueError(f"'{x.name}' must have a row for each replica, but is a scalar")
        region.add_parameter(Operand(x.dtype, x.static.shape and x.static.shape[1:]))
    graph.attachments[_COUNT, region] = replicas
    with graph.building(region):
        returned = function(*region.parameters)
        given = [x for x in nest.flatten(returned) if x is not None]
        region.results = list(map(_as_result, given or [True]))
    types = [x.dtype.base_dtype for x in region.results if x is not None]
    op = Replicate.build(
        inputs, region.captures(), body=region, replicas=replicas, returned=len(types), Tout=types, name=name
    )
    _attach(op)
    for inner in with_bodies(region.ops):
        inner.annotations[REPLICATED] = op.name
    outputs = iter(op if isinstance(x, Operation) else y for x, y in zip(given, op.outputs))
    return nest.map_structure(lambda x: None if x is None else next(outputs), returned)


def replica_count() -> int | None:
    """The number of replicas of the computation that is being built; None outside one."""
    graph = get_default_graph()
    region = graph.scopes.region
    while region is not None and region.kind != KIND:
        region = region.parent
    if region is None:
        return None
    return region.owner.attrs["replicas"] if region.owner else graph.attachments[_COUNT, region]


def replica_id(name: str | None = None) -> Tensor:
    """The number of the replica that runs this op, counted over all processes."""
    return ReplicaId(name=name)


def cross_replica_sum(x: TensorLike, group_assignment: Any = None, name: str | None = None) -> Tensor:
    """The sum of `x` over all replicas, or over the row of `group_assignment` that has this replica."""
    count = replica_count() or 1
    groups = np.array([range(count)] if group_assignment is None else group_assignment, object)
    if groups.ndim != 2 or sorted(groups.flat) != list(range(count)):
        raise ValueError(
            f"group_assignment must be groups of one size that hold each of the {count} replicas once. "
            f"Got {group_assignment}"
        )
    return CrossReplicaSum(convert_to_tensor(x), groups.astype(np.int32), name=name)
