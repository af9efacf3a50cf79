"""Gets the executable of a segment: from the cache on disk, or by tracing and compiling."""

from __future__ import annotations

import dataclasses
import functools
import time
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import jax

from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.lowering import timeline
from graphlift.lowering.cache import entries
from graphlift.lowering.cache.fingerprints import fingerprint
from graphlift.lowering.compiling import Executable, Particulars, blank_executable, trace_segment
from graphlift.lowering.cutting import Cutter, Segment
from graphlift.lowering.failures import PendingCheck
from graphlift.lowering.options import Options
from graphlift.lowering.rewrites.libraries import compiler_options
from graphlift.lowering.rewrites.pieces import compile_in_pieces
from graphlift.lowering.tracing import tensorflow_numerics

SECONDS_WORTH_KEEPING = 0.2


class _ChecksOnDemand:
    """The checks of a stored step. Their messages are code, so the step is traced if one ever fails."""

    def __init__(self, trace: Callable[[], tuple[Executable, Any]]) -> None:
        self._trace = functools.cache(trace)

    def __getitem__(self, number: int) -> PendingCheck:
        return self._trace()[0].checks[number]


def _compiled(cutter: Cutter, options: Options, segment: Segment, given: Particulars) -> Executable:
    with timeline.span("tracing"):
        executable, traced = trace_segment(cutter, options, segment, given)
    if traced is not None:
        with timeline.span("compiling"), tensorflow_numerics(options):
            flags = compiler_options(options, given.platform, traced.jaxpr)
            is_plain = not executable.written and not given.placement and options.applies("pieces")
            in_pieces: Any = is_plain and compile_in_pieces(traced, flags)
            executable.call = in_pieces or traced.lower().compile(flags)
    return executable


def _entry(executable: Executable, segment: Segment) -> tuple[Any, ...]:
    known = executable.static_outputs
    static = {position: known[tensor] for position, tensor in enumerate(segment.outputs) if tensor in known}
    return executable.call, static, executable.signatures, executable.padded


def _restore(executable: Executable, segment: Segment, entry: tuple[Any, ...]) -> None:
    executable.call, static, executable.signatures, executable.padded = entry
    executable.outputs = [tensor for position, tensor in enumerate(segment.outputs) if position not in static]
    executable.static_outputs = {segment.outputs[position]: x for position, x in static.items()}


def _shapes(arrays: Mapping[Any, Any]) -> dict[Operation | Tensor, Any]:
    return {key: jax.ShapeDtypeStruct(x.shape, x.dtype) for key, x in arrays.items()}


def compile_segment(cutter: Cutter, options: Options, segment: Segment, given: Particulars) -> Executable:
    """The executable for the arguments of `trace_segment`."""
    home, placement = entries.folder(), given.placement
    if home and placement and placement.processes > 1 and not jax.config.values["jax_compilation_cache_dir"]:
        jax.config.update("jax_compilation_cache_dir", str(home))  # It can load what spans processes.
    name = None
    # An executable that came from JAX's own cache has lost what it would take to serialize it again.
    if home and not jax.config.values["jax_compilation_cache_dir"]:
        given = given.without_arrays()
        where = placement and ([device.id for device in placement.devices], placement.shards_variables)
        shapes: Sequence[Any] = given.inputs, given.keys, given.variables, _shapes(given.constants)
        ranges = given.sizes and given.sizes.ranges
        name = fingerprint(
            cutter, segment, given.constants, shapes, where, ranges, dataclasses.astuple(options)
        )
    if home and name:
        with timeline.span("loading"), tensorflow_numerics(options):
            entry = entries.read(home, name)
        if entry:
            executable = blank_executable(cutter, segment, given)
            _restore(executable, segment, entry)
            executable.checks = _ChecksOnDemand(
                functools.partial(trace_segment, cutter, options, segment, given)
            )
            return executable
    start = time.perf_counter()
    with timeline.progress(f"graphlift: compiling {len(segment.nodes)} ops"):
        executable = _compiled(cutter, options, segment, given)
    if home and name and time.perf_counter() - start >= SECONDS_WORTH_KEEPING:
        entries.write(home, name, _entry(executable, segment))
    return executable
