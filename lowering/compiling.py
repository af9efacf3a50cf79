"""Traces a segment, for given shapes and keys, into one function that updates its variables in place."""

from __future__ import annotations

import logging
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.extend.core import jaxpr_as_fun

from graphlift.formats import errors
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.lowering.cutting import Cutter, Segment
from graphlift.lowering.devices.placement import Placement
from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.failures import empty_report
from graphlift.lowering.options import Options
from graphlift.lowering.padding.equations import changes, evaluate_padded
from graphlift.lowering.padding.sizes import PaddedSizes
from graphlift.lowering.program import Node, Slot
from graphlift.lowering.registry import Array
from graphlift.lowering.rewrites import convolutions
from graphlift.lowering.rewrites.chains import chain_ends, computed_once
from graphlift.lowering.rewrites.equations import Rewrite, rewritten
from graphlift.lowering.targets.limits import refuse_for_tpu
from graphlift.lowering.tracing import LARGEST_FOLDED, Trace, tensorflow_numerics
from graphlift.lowering.values import Opaque, Values, to_device

_REWRITES: dict[str, Rewrite] = {
    "depthwise": convolutions.depthwise,
    "pointwise": convolutions.pointwise,
    "convolution-layouts": convolutions.layouts,
}
"""The passes that work on equations. The first that takes one has it."""


class Particulars(NamedTuple):
    """What one executable of a segment is for: the shapes of its inputs and of the variables that are
    initialized, and the values of its keys."""

    inputs: Sequence[Any]
    keys: Mapping[Slot, Any]
    variables: Mapping[Operation, Any]
    constants: Mapping[Tensor, Array]
    placement: Placement | None = None
    sizes: PaddedSizes | None = None
    """The symbols in the shapes and keys. The executable takes padded inputs, and then their values."""

    @property
    def platform(self) -> str:
        return self.placement.devices[0].platform if self.placement else jax.default_backend()

    def without_arrays(self) -> Particulars:
        variables = {variable: _spec(x) for variable, x in self.variables.items()}
        return self._replace(
            inputs=[x if isinstance(x, Opaque) else _spec(x) for x in self.inputs], variables=variables
        )


class Padded(NamedTuple):
    """Sizes, as text, of an executable with symbols."""

    output_shapes: list[list[str]]
    axes: list[str]
    """The length of each changing axis of any array in it."""


@dataclass
class Executable:
    """`call(written, read, inputs, constants, random_keys)` gives `(written, outputs, report)`.

    It consumes the buffers of the written variables.
    """

    call: Callable[..., Any] | None = None
    """None if everything folded."""
    written: list[Operation] = field(default_factory=list)
    read: list[Operation] = field(default_factory=list)
    opaque_inputs: bool = False
    constants: list[Array] = field(default_factory=list)
    outputs: list[Tensor] = field(default_factory=list)
    static_outputs: dict[Tensor, Any] = field(default_factory=dict)
    checks: Any = ()
    """The PendingCheck for each number that the report may hold."""
    is_random: bool = False
    specs: tuple[Any, ...] = ()
    """The shape, dtype and sharding of each argument of `call`."""
    signatures: list[int] = field(default_factory=list)
    """For each node, a checksum of the shapes and constant operands that it was traced with."""
    padded: Padded | None = None
    trim: Callable[[list[Array]], list[Array]] | None = None
    """Cuts padded outputs to their true shapes."""


class TraceFailure(Exception):
    """A node fails for these shapes, whatever the values are."""

    def __init__(self, node: Node, error: errors.OpError) -> None:
        self.node, self.error = node, error


# Under `tf.app.run` this logger would announce every backend that the machine lacks.
logging.getLogger("jax._src.xla_bridge").setLevel(logging.WARNING)


def _signature(node: Node, keys: Sequence[Slot], values: Values, trace: Trace) -> int:
    used = [values[tensor] for tensor in node.uses] + [trace.peek(variable) for variable in node.reads]
    constants = [values[slot] if isinstance(slot, Tensor) else trace.peek(slot) for slot in keys]
    data = b"".join(x.tobytes() for x in constants if isinstance(x, np.ndarray) and x.dtype != object)
    return zlib.crc32(repr([getattr(x, "shape", None) for x in used]).encode() + data)


def _spec(value: Any, sharding: Any = None) -> Any:
    if isinstance(value, Opaque):
        return None
    return jax.ShapeDtypeStruct(value.shape, value.dtype, sharding=sharding)


def _input_spec(placement: Placement | None, value: Any, has_replica_rows: bool) -> Any:
    if placement is None or not has_replica_rows or not value.shape:
        return _spec(value, placement and placement.whole)
    is_global = isinstance(value, jax.Array) and not value.is_fully_addressable
    shape = (value.shape[0] // placement.processes if is_global else value.shape[0], *value.shape[1:])
    return jax.ShapeDtypeStruct(
        (shape[0] * placement.processes, *shape[1:]), value.dtype, sharding=placement.by_rows(shape)
    )


def large_constants(cutter: Cutter, segment: Segment) -> list[Tensor]:
    """The constants that are better passed as arguments than written into the program."""
    keyed = {slot for node in segment.nodes for slot in cutter.keys.get(node, ())}
    return [
        tensor
        for tensor in dict.fromkeys(tensor for node in segment.nodes for tensor in node.uses)
        if cutter.program.is_constant(tensor)
        and tensor not in keyed
        and not tensor.dtype.on_host
        and tensor.op.attrs["value"].size > LARGEST_FOLDED
    ]


def blank_executable(cutter: Cutter, segment: Segment, given: Particulars) -> Executable:
    """What can be said of an executable without tracing: the arguments that it takes."""
    inputs, _, variables, constants, placement, _ = given
    written = {v: None for node in segment.nodes for v in node.writes if v in variables}
    executable = Executable(
        written=list(written),
        read=[v for v in variables if v not in written],
        opaque_inputs=any(isinstance(x, Opaque) for x in inputs),
        constants=list(constants.values()),
        is_random=bool(cutter.program.random_ops),
    )
    whole = placement and placement.whole
    rows = {x for node in segment.nodes if node.op.type == "Replicate" for x in node.inputs}
    random_keys = jax.ShapeDtypeStruct((len(cutter.program.random_ops), 2), np.uint32, sharding=whole)
    executable.specs = (
        *(
            [_spec(variables[v], placement and placement.for_variable(variables[v].shape)) for v in group]
            for group in (executable.written, executable.read)
        ),
        [_input_spec(placement, x, tensor in rows) for tensor, x in zip(segment.inputs, inputs)],
        [_spec(x, whole) for x in executable.constants],
        random_keys if executable.is_random else None,
    )
    return executable


def trace_segment(
    cutter: Cutter, options: Options, segment: Segment, given: Particulars
) -> tuple[Executable, Any]:
    """An executable that lacks its `call`, and the `jax.stages.Traced` to compile that from, or None if
    everything folded."""
    (inputs, keys, _, constants, placement, sizes), platform = given, given.platform
    ends = chain_ends(segment.nodes) if options.applies("chains", platform) else set()
    if platform == "tpu":
        refuse_for_tpu(cutter, segment.nodes)
    executable = blank_executable(cutter, segment, given)

    def step(written: Any, read: Any, traced: Any, large: Any, random_keys: Any) -> Any:
        state = dict(zip(executable.written + executable.read, written + read))
        trace, values = Trace(cutter, options, state), Values()
        trace.placement, values.random_keys = placement, random_keys
        values.update(
            zip(segment.inputs, (x if isinstance(x, Opaque) else t for x, t in zip(inputs, traced)))
        )
        values.update(zip(constants, large))
        for slot, value in keys.items():
            if isinstance(slot, Tensor):
                values[slot] = value
            elif value is not None:
                state[slot] = value
        for node in segment.nodes:
            executable.signatures.append(_signature(node, cutter.keys.get(node, ()), values, trace))
            try:
                trace.evaluate(node, values)
            except Uncompilable as reason:
                reason.node = node
                raise
            except errors.OpError as error:
                raise TraceFailure(node, error) from None
            for tensor in ends.intersection(node.outputs):
                if isinstance(values[tensor], jax.Array):
                    values[tensor] = computed_once(values[tensor])
        for tensor in segment.outputs:
            values[tensor] = to_device(values[tensor], tensor.dtype)
            if isinstance(values[tensor], jax.Array):
                executable.outputs.append(tensor)
            elif changes(getattr(values[tensor], "shape", None)):
                raise Uncompilable("it leaves an empty TensorArray whose size is symbolic")
            else:
                executable.static_outputs[tensor] = values[tensor]
        executable.checks = trace.checks
        # The caller waits on an output that is no variable, since another thread may consume those.
        report = empty_report() if trace.report is None and not executable.outputs else trace.report
        return (
            [trace.variables[v] for v in executable.written],
            [values[t] for t in executable.outputs],
            report,
        )

    specs, whole = executable.specs, placement and placement.whole
    placed: Any = {"out_shardings": ([x.sharding for x in specs[0]], whole, whole)} if placement else {}

    def staged(function: Callable[..., Any]) -> Any:
        return jax.jit(function, donate_argnums=0, **placed).trace(*specs)

    with tensorflow_numerics(options):
        traced = staged(step)
        if not (executable.written or executable.outputs or executable.checks):
            return executable, None
        if sizes:
            shapes = [list(map(str, y.shape)) for y in traced.out_info[1]]
            padded = jax.tree.map(lambda x: x.update(shape=sizes.capacities(x.shape)), specs[2])
            specs = *specs[:2], [*padded, jax.ShapeDtypeStruct((len(sizes.ranges),), np.int32)], *specs[3:]
            traced = staged(_on_padded_inputs(traced, sizes))
            executable.padded = Padded(shapes, sorted(sizes.axes))
        rewrites = [rewrite for name, rewrite in _REWRITES.items() if options.applies(name, platform)]
        if (better := rewritten(closed := traced.jaxpr, rewrites)) is not closed:
            results = jax.tree.structure(traced.out_info)
            traced = staged(
                lambda *arguments: jax.tree.unflatten(
                    results, jaxpr_as_fun(better)(*jax.tree.leaves(arguments))
                )
            )
    return executable, traced


def _on_padded_inputs(traced: Any, sizes: PaddedSizes) -> Callable[..., Any]:
    def step(written: Any, read: Any, inputs: Any, *others: Any) -> Any:
        arguments = jax.tree.leaves((written, read, inputs[:-1], others))
        results = evaluate_padded(traced.jaxpr, arguments, sizes, dict(zip(sizes.ranges, inputs[-1])))
        return jax.tree.unflatten(jax.tree.structure(traced.out_info), results)

    return step
