"""Turns a stage into an exported function, and opens such a function again.

A function takes `(weights, inputs, random_keys)` and gives `(outputs, updates, failed)`. The weights, inputs,
outputs and updates are dictionaries, and `failed` is 0 or the number of the first check that failed.
"""

from __future__ import annotations

import contextlib
import re
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.formats import errors
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.lowering.cutting import Cutter
from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.export.sizes import Failure, Sizes, solve
from graphlift.lowering.export.staging import Stage
from graphlift.lowering.options import Options
from graphlift.lowering.program import Node, Slot, dtype_of
from graphlift.lowering.pure import NotPure
from graphlift.lowering.tracing import Trace, tensorflow_numerics
from graphlift.lowering.values import Opaque, Values, to_device

PLATFORMS = ("cpu", "cuda", "tpu")
_CALLBACK = re.compile(r"custom_call @\"?([\w.$]*callback[\w.$]*)")


class Ports(NamedTuple):
    """The keys of a function's dictionaries."""

    weights: Mapping[str, Slot]
    """Variables, and constants that are passed like them."""
    inputs: Mapping[str, Tensor]
    outputs: Mapping[str, Slot]


class Function(NamedTuple):
    exported: jax.export.Exported
    checks: list[Operation]
    """The op of each check, in the order of their numbers."""
    sizes: Sizes
    random_ops: int
    """How many rows of two int32 words `random_keys` has. With none, it is None."""


class _WatchedTrace(Trace):
    """Notes how far it got, and what the last op was given."""

    progress = 0
    shapes: list[Any] = []
    draws = False

    def evaluate(self, node: Node, values: Values) -> None:
        self.progress += 1
        self.draws |= node.definition.is_random
        operands = [*(values[x] for x in node.uses), *map(self.peek, node.reads)]
        self.shapes = [x.shape for x in operands if isinstance(x, np.ndarray | jax.Array)]
        super().evaluate(node, values)


class _Stopped(Exception):
    def __init__(self, trace: _WatchedTrace, node: Node, error: Exception) -> None:
        # An OpError goes on to say where the op was built, with numbers that are no sizes.
        message = getattr(error, "message", str(error)).partition("\n\t [[node")[0].strip()
        summary = message.partition("\n")[0].rstrip(".")
        culprit = getattr(error, "op", None) or node.op
        self.failure = Failure(trace.progress, trace.shapes, message, NotPure(culprit, summary))


@contextlib.contextmanager
def _without_source_lines() -> Iterator[None]:
    """JAX would write the paths of this machine's Python files into the function."""
    option = "jax_traceback_in_locations_limit"
    before = getattr(jax.config, option)
    jax.config.update(option, 0)
    try:
        yield
    finally:
        jax.config.update(option, before)


def _known_shape(tensor: Tensor) -> tuple[int | None, ...]:
    if tensor.static.shape is None:
        raise NotPure(tensor.op, f"the rank of '{tensor.name}' is unknown. Give it a shape, or use set_shape")
    return tensor.static.shape


def export_stage(
    cutter: Cutter, options: Options, stage: Stage, ports: Ports, weight_shape: Callable[[Slot], Any]
) -> Function:
    """The function of a stage, for every platform and for all the sizes that the graph leaves open."""
    checks: list[Operation] = []
    draws = True

    def model(weights: Any, inputs: Any, random_keys: Any) -> Any:
        nonlocal draws
        given = {slot: weights[key] for key, slot in ports.weights.items()}
        trace = _WatchedTrace(cutter, options, {v: given[v] for v in stage.variables})
        values = Values(
            {x: given[x] for x in stage.constants} | {x: inputs[k] for k, x in ports.inputs.items()}
        )
        values.random_keys = None if random_keys is None else random_keys.astype(np.uint32)
        for node in stage.nodes:
            try:
                trace.evaluate(node, values)
            except (errors.OpError, Uncompilable, jax.errors.InconclusiveDimensionOperation) as error:
                raise _Stopped(trace, node, error) from None
        outputs = {}
        for key, slot in ports.outputs.items():
            if isinstance(value := trace.value_of(slot, values), Opaque):
                raise NotPure(getattr(slot, "op", slot), "its result is not an array")  # type: ignore[arg-type]
            outputs[key] = jnp.asarray(to_device(value, dtype_of(slot)))
        checks[:], draws = [check.op for check in trace.checks], trace.draws
        updates = {key: trace.variables[v] for key, v in ports.weights.items() if v in stage.written}
        return outputs, updates, np.int32(0) if trace.report is None else trace.report[0]

    weights = {k: jax.ShapeDtypeStruct(weight_shape(x), dtype_of(x).numpy) for k, x in ports.weights.items()}
    random_ops = len(cutter.program.random_ops)
    random_keys = jax.ShapeDtypeStruct((random_ops, 2), np.int32) if random_ops else None
    # TensorFlow passes every argument, so none may be pruned.
    jitted = jax.jit(model, keep_unused=True)
    done: list[jax.export.Exported] = []

    def attempt(sizes: Sizes) -> Failure | None:
        try:
            shapes = sizes.symbolic()
        except ValueError as error:  # The constraints contradict each other.
            return Failure(0, [], str(error), error)
        inputs = {
            k: jax.ShapeDtypeStruct(s, x.dtype.numpy) for (k, x), s in zip(ports.inputs.items(), shapes)
        }
        try:
            done[:] = [jax.export.export(jitted, platforms=PLATFORMS)(weights, inputs, random_keys)]
        except _Stopped as stopped:
            return stopped.failure
        return None

    with tensorflow_numerics(options), _without_source_lines():
        sizes = solve(list(map(_known_shape, ports.inputs.values())), attempt)
        if random_ops and not draws:  # They are in another call, or in a branch that is never taken.
            random_ops, random_keys = 0, None
            attempt(sizes)
    return Function(done[0], checks, sizes, random_ops)


class Unreadable(Exception):
    """This JAX does not accept a function that another one wrote."""


def open_function(serialized: bytes) -> jax.export.Exported:
    """Read a function. Raises ValueError if it would call back into Python."""
    try:
        function = jax.export.deserialize(bytearray(serialized))
        text = function.mlir_module()
    except Exception as error:  # JAX names no class for a version that it does not read.
        raise Unreadable(str(error).partition("\n")[0]) from error
    if not jax.export.minimum_supported_calling_convention_version <= function.calling_convention_version:
        raise Unreadable(f"its calling convention, {function.calling_convention_version}, is too old")
    if function.calling_convention_version > jax.export.maximum_supported_calling_convention_version:
        raise Unreadable(f"its calling convention, {function.calling_convention_version}, is too new")
    if callback := _CALLBACK.search(text):
        raise ValueError(f"it calls {callback[1]}, and loading a model never runs code from it")
    return function
