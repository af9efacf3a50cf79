"""`tf.tpu`'s own ways to run a function on shards, and the loops that go with them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.convert import constant, convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import control_dependencies, device, get_default_graph
from graphlift.frontend.ops.array.joining import concat, stack
from graphlift.frontend.ops.array.slicing import split
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.control import loops, replicas
from graphlift.frontend.ops.control.basics import group, no_op
from graphlift.frontend.ops.exchange.infeed_queue import InfeedQueue
from graphlift.frontend.variables.scope import get_variable_scope
from graphlift.runtime.hosts import job
from graphlift.training.tpu.shards import one_shard

Computation = Callable[..., Any]


def initialize_system(embedding_config: Any = None, job: str | None = None) -> Operation:
    """An op with nothing to do, as JAX starts its devices itself. It gives no topology."""
    _refuse(embedding_config=embedding_config)
    return no_op("ConfigureDistributedTPU")


def shutdown_system(job: str | None = None) -> Operation:
    """An op with nothing to do."""
    return no_op("ShutdownDistributedTPU")


def core(num: int) -> str:
    """The name of a core within a replica, for `tf.device`, where it is a hint."""
    return f"device:TPU_REPLICATED_CORE:{num}"


def _refuse(**arguments: Any) -> None:
    for name, value in arguments.items():
        if value is not None:
            raise NotImplementedError(f"graphlift does not support `{name}`: it must be None.")


def _is_flat(returned: Any) -> bool:
    if isinstance(returned, list | tuple):
        return not any(map(nest.is_sequence, returned))
    return not nest.is_sequence(returned)


def _tensors_and_ops(returned: Any) -> tuple[list[Tensor], list[Operation]]:
    parts = [] if returned is None else nest.flatten(returned)
    ops = [x for x in parts if isinstance(x, Operation)]
    count = len(parts) - len(ops)
    if ops and (not _is_flat(returned) or any(isinstance(x, Operation) for x in parts[:count])):
        raise ValueError(
            "TPU functions must return zero-or more Tensor values followed by zero or more Operations."
        )
    return [convert_to_tensor(x) for x in parts[:count]], ops


def _in_own_scope(computation: Computation, *inputs: Any) -> Any:
    """Call a function whose variables are resource variables, and whose penalties it computes itself."""
    scopes, variables = get_default_graph().scopes, get_variable_scope()
    before = variables.use_resource
    variables.set_use_resource(True)
    try:
        with scopes.changed(step=scopes.region):
            return computation(*inputs)
    finally:
        variables.set_use_resource(before)


def _with_infeed(inputs: Sequence[Sequence[Any]], queue: InfeedQueue) -> list[list[Any]]:
    """Each replica's inputs, and then its next tuple, which the host takes before the replicas start."""
    if job.count() > 1:
        raise NotImplementedError("An `infeed_queue` feeds the shards of one process, and not of several.")
    queue.set_number_of_shards(len(inputs))
    joined = []
    for index, own in enumerate(inputs):
        with device(f"/device:TPU:{index}"):
            joined.append([*own, *queue.generate_dequeue_op()])
    return joined


def replicate(
    computation: Computation,
    inputs: Sequence[Sequence[Any]] | None = None,
    infeed_queue: Any = None,
    device_assignment: Any = None,
    name: str | None = None,
    maximum_shapes: Any = None,
) -> list[Any]:
    """For each replica, what `computation(*inputs[replica])` returns: a list of tensors, or their nest.

    The ops that it returns run with any of its tensors; if there are only ops, each replica gives one.
    """
    _refuse(device_assignment=device_assignment, maximum_shapes=maximum_shapes)
    inputs = [[]] if inputs is None else inputs
    if not isinstance(inputs, list) or not all(isinstance(own, list | tuple) for own in inputs):
        raise TypeError("tpu.replicate() inputs must be a list of lists/tuples")
    if not inputs:
        return []
    if infeed_queue is not None:
        inputs = _with_infeed(inputs, infeed_queue)
    for own in inputs[1:]:
        nest.assert_same_structure(inputs[0], own, check_types=False)
    columns = [list(map(convert_to_tensor, column)) for column in zip(*map(nest.flatten, inputs))]
    returned = None

    def one(*own: Tensor) -> list[Any]:
        nonlocal returned
        returned = _in_own_scope(computation, *nest.pack_sequence_as(inputs[0], own))
        tensors, ops = _tensors_and_ops(returned)
        # A tuple is taken from the infeed even if the computation has no use for it.
        with control_dependencies([*ops, *tensors, *(own[-1:] if infeed_queue else ())]):
            return list(map(identity, tensors)) or [no_op()]

    if len(inputs) == 1:
        with one_shard():
            results = [one(*(identity(column[0]) for column in columns))]
    else:
        each = len(inputs) // job.count()
        rows = [stack(column[job.index() * each :][:each]) for column in columns]
        stacked = replicas.replicate(one, rows, len(inputs), name or "cluster")
        results = [[x if isinstance(x, Operation) else x[i] for x in stacked] for i in range(len(inputs))]
    if isinstance(results[0][0], Operation):
        return [group(own) for own in results]
    return results if _is_flat(returned) else [nest.pack_sequence_as(returned, own) for own in results]


def rewrite(
    computation: Computation,
    inputs: Sequence[Any] | None = None,
    infeed_queue: Any = None,
    device_assignment: Any = None,
    name: str | None = None,
) -> Any:
    """`replicate` for one replica."""
    return replicate(
        computation, None if inputs is None else [inputs], infeed_queue, device_assignment, name
    )[0]


def _one_each(name: str, given: Any, default: Any, count: int) -> list[Any]:
    if given is None or isinstance(given, bool):
        return [default if given is None else given] * count
    if len(given) != count:
        raise ValueError(f"Length of {name} must be {count}, but is {len(given)}")
    return list(given)


def shard(
    computation: Computation,
    inputs: Sequence[Any] | None = None,
    num_shards: int = 1,
    input_shard_axes: Sequence[int] | None = None,
    outputs_from_all_shards: bool | Sequence[bool] = True,
    output_shard_axes: Sequence[int] | None = None,
    infeed_queue: Any = None,
    device_assignment: Any = None,
    name: str | None = None,
) -> list[Any]:
    """Split `inputs` among the shards, and join their results, or take the first's. Scalars are stacked."""
    if num_shards <= 0:
        raise ValueError("num_shards must be a positive integer.")
    if not isinstance(inputs, list | None):
        raise TypeError("tpu.shard()'s inputs must be a list of Tensors or None.")
    axes = _one_each("input_shard_axes", input_shard_axes, 0, len(inputs or ()))
    pieces = [split(x, num_shards, axis) for x, axis in zip(inputs or (), axes)]
    own = [[parts[i] for parts in pieces] for i in range(num_shards)]
    results = replicate(computation, own, infeed_queue, device_assignment, name)
    if isinstance(results[0], Operation):
        return results[:1]
    columns = list(zip(*map(nest.flatten, results)))
    axes = _one_each("output_shard_axes", output_shard_axes, 0, len(columns))
    from_all = _one_each("outputs_from_all_shards", outputs_from_all_shards, True, len(columns))
    return [
        column[0] if not joins else stack(column) if column[0].shape.ndims == 0 else concat(column, axis)
        for column, axis, joins in zip(columns, axes, from_all)
    ]


def batch_parallel(
    computation: Computation,
    inputs: Sequence[Any] | None = None,
    num_shards: int = 1,
    infeed_queue: Any = None,
    device_assignment: Any = None,
    name: str | None = None,
) -> list[Any]:
    """`shard` along the first axes."""
    return shard(computation, inputs, num_shards, None, True, None, infeed_queue, device_assignment, name)


def while_loop(
    condition: Computation,
    body: Computation,
    inputs: Sequence[Any] | None = None,
    infeed_queue: Any = None,
    name: str | None = None,
) -> Any:
    """A loop whose body returns the new values, and then ops that each turn must run. `name` is a hint.

    After the values, the body gets the next tuple of any `infeed_queue`.
    """
    initial = [convert_to_tensor(x) for x in inputs or ()]
    count, scopes = len(initial), get_default_graph().scopes

    def turn(*values: Tensor) -> list[Tensor]:
        with scopes.changed(step=scopes.region):
            fed = [] if infeed_queue is None else infeed_queue.generate_dequeue_op()
            tensors, ops = _tensors_and_ops(body(*values[:count], *fed))
        found, wanted = ([x.dtype.base_dtype for x in group] for group in (tensors, initial))
        if found != wanted:
            raise TypeError(
                f"Mismatch between input types and output types for training loop body: {wanted} vs {found}"
            )
        with control_dependencies([*ops, *fed]):
            return list(map(identity, tensors or values))

    return loops.while_loop(lambda *x: condition(*x[:count]), turn, initial or [constant(0)])


def repeat(
    n: Any,
    body: Computation,
    inputs: Sequence[Any] | None = None,
    infeed_queue: Any = None,
    name: str | None = None,
) -> Any:
    """The list of values after `n` turns of such a body; without values, the op that runs the turns."""

    def turn(index: Tensor, *values: Tensor) -> list[Any]:
        tensors, ops = _tensors_and_ops(body(*values))
        return [index + 1, *tensors, *ops]

    given = [] if inputs is None else inputs if isinstance(inputs, list | tuple) else [inputs]
    results = while_loop(lambda index, *_: index < n, turn, [0, *given], infeed_queue, name)
    return list(results[1:]) if given else results.op
