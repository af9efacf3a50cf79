"""Compiles a segment, for given shapes and keys, into one executable that updates its variables in place."""

from __future__ import annotations

import functools
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import jax
import numpy as np

from graphlift.formats import errors
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.lowering.cutting import Cutter, Segment
from graphlift.lowering.devices.placement import Placement
from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.failures import PendingCheck, empty_report
from graphlift.lowering.options import Options
from graphlift.lowering.program import Node, Slot
from graphlift.lowering.registry import Array
from graphlift.lowering.rewrites.chains import chain_ends, computed_once
from graphlift.lowering.rewrites.pieces import compile_in_pieces
from graphlift.lowering.targets.limits import refuse_for_tpu
from graphlift.lowering.tracing import LARGEST_FOLDED, Trace, tensorflow_numerics
from graphlift.lowering.values import Opaque, Values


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
    checks: list[PendingCheck] = field(default_factory=list)
    is_random: bool = False
    specs: tuple[Any, ...] = ()
    """The shape, dtype and sharding of each argument of `call`."""
    signatures: dict[Node, Any] = field(default_factory=dict)
    """The shapes and constant operands that each node was traced with."""


class TraceFailure(Exception):
    """A node fails for these shapes, whatever the values are."""

    def __init__(self, node: Node, error: errors.OpError) -> None:
        self.node, self.error = node, error


# Under `tf.app.run` this logger would announce every backend that the machine lacks.
logging.getLogger("jax._src.xla_bridge").setLevel(logging.WARNING)


@functools.cache
def _use_persistent_cache() -> None:
    """Keep executables on disk, unless the program has given JAX a cache of its own."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "graphlift")
    folder = os.environ.get("GRAPHLIFT_CACHE_DIR", str(default))
    if folder and not jax.config.jax_compilation_cache_dir:  # type: ignore[attr-defined]
        jax.config.update("jax_compilation_cache_dir", folder)
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)


def _signature(node: Node, keys: Sequence[Slot], values: Values, trace: Trace) -> Any:
    used = [values[tensor] for tensor in node.uses] + [trace.peek(variable) for variable in node.reads]
    constants = [values[slot] if isinstance(slot, Tensor) else trace.peek(slot) for slot in keys]
    return [getattr(x, "shape", None) for x in used], [
        x.tobytes() for x in constants if isinstance(x, np.ndarray)
    ]


def _spec(value: Any, sharding: Any = None) -> Any:
    return (
        None
        if isinstance(value, Opaque)
        else jax.ShapeDtypeStruct(value.shape, value.dtype, sharding=sharding)
    )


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


def trace_segment(
    cutter: Cutter,
    options: Options,
    segment: Segment,
    inputs: Sequence[Any],
    keys: Mapping[Slot, Any],
    variables: Mapping[Operation, Any],
    constants: Mapping[Tensor, Array],
    placement: Placement | None = None,
) -> tuple[Executable, Any]:
    """For inputs and initialized variables of these shapes, and for keys of these values: an executable that
    lacks its `call`, and the `jax.stages.Traced` to compile that from, or None if everything folded."""
    platform = placement.devices[0].platform if placement else jax.default_backend()
    ends = chain_ends(segment.nodes) if platform == "cpu" else set()
    if platform == "tpu":
        refuse_for_tpu(cutter, segment.nodes)
    written = {v: None for node in segment.nodes for v in node.writes if v in variables}
    executable = Executable(
        written=list(written),
        read=[v for v in variables if v not in written],
        opaque_inputs=any(isinstance(x, Opaque) for x in inputs),
        constants=list(constants.values()),
        is_random=bool(cutter.program.random_ops),
    )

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
            executable.signatures[node] = _signature(node, cutter.keys.get(node, ()), values, trace)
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
            if isinstance(values[tensor], jax.Array):
                executable.outputs.append(tensor)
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
    specs = executable.specs
    placed: Any = {"out_shardings": ([x.sharding for x in specs[0]], whole, whole)} if placement else {}
    with tensorflow_numerics(options):
        traced = jax.jit(step, donate_argnums=0, **placed).trace(*specs)
    return executable, traced if executable.written or executable.outputs or executable.checks else None


def compile_segment(cutter: Cutter, options: Options, *particulars: Any) -> Executable:
    """The executable for the arguments of `trace_segment`."""
    executable, traced = trace_segment(cutter, options, *particulars)
    if traced is not None:
        _use_persistent_cache()
        with tensorflow_numerics(options):
            is_plain = not executable.written and not any(
                x.sharding for x in jax.tree.leaves(executable.specs)
            )
            executable.call = (is_plain and compile_in_pieces(traced)) or traced.lower().compile()
    return executable
