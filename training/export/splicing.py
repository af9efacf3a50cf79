"""Splices a signature's compiled calls into its graph, and clones its output onto their results."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.export.calls import XlaCallModule
from graphlift.frontend.export.outputs import (
    Endpoint,
    ExportOutput,
    _clone_export_output_with_tensors,
    _export_output_to_tensors,
)
from graphlift.frontend.graph import node_defs
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.ops import state
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.control.basics import Assert
from graphlift.frontend.ops.math.elementwise import equal
from graphlift.frontend.ops.random import RandomUniformInt
from graphlift.frontend.serialization.importer import import_graph_def
from graphlift.lowering.export.functions import Function, Ports, export_stage
from graphlift.lowering.export.staging import Stage, Staging
from graphlift.lowering.options import Options
from graphlift.lowering.program import Slot
from graphlift.lowering.values import known_sizes
from graphlift.runtime.store import VariableStore
from graphlift.training.saved_model.confinement import ancestors

CHECKS_SCOPE = "compiled_checks"
Element = Any
"""A Tensor or an Operation."""


def components(value: Any) -> list[Tensor]:
    return value._components() if isinstance(value, SparseTensor) else [value]


def weight_name(slot: Slot) -> str:
    return slot.name if isinstance(slot, Operation) else slot.op.name


class Call(NamedTuple):
    stage: Stage
    ports: Ports
    function: Function


class LoweredSignature:
    """An endpoint with its device part lowered. Nothing is added to the graph before `splice`."""

    def __init__(self, endpoint: Endpoint, store: VariableStore, options: Options) -> None:
        self.endpoint = endpoint
        self.definition = endpoint.output.as_signature_def(endpoint.inputs)
        self.fetches = [x for x in _export_output_to_tensors(endpoint.output) if x is not None]
        given = list(endpoint.inputs.values())
        self.feeds = [x for value in given for x in components(value)]
        sparse = {x for value in given if isinstance(value, SparseTensor) for x in components(value)}
        self.staging = Staging(self.fetches, self.feeds, sparse)

        def weight_shape(slot: Slot) -> Any:
            if isinstance(slot, Tensor):
                return slot.static.shape
            with store.lock:
                return store.values[slot].shape if slot in store.values else slot.attrs["shape"]

        self.calls = [
            Call(stage, ports, export_stage(self.staging.cutter, options, stage, ports, weight_shape))
            for stage in self.staging.stages
            for ports in [self._ports(stage)]
        ]

    def _ports(self, stage: Stage) -> Ports:
        """A tensor goes by its keys in the signature, if it has any, and else by its name."""
        slots = {fetch.name: slot for fetch, slot in zip(self.fetches, self.staging.results)}
        outputs = {
            k: slots[x.name] for k, x in self.definition.outputs.items() if slots[x.name] in stage.outputs
        }
        keys = {info.name: key for key, info in self.definition.inputs.items()}
        weights: list[Slot] = [*stage.variables, *stage.constants]
        return Ports(
            {weight_name(x): x for x in weights},
            {keys.get(x.name, x.name): x for x in stage.inputs},
            outputs | {x.name: x for x in stage.outputs if x not in outputs.values()},
        )

    def splice(self, name: str, holders: Mapping[Slot, Operation]) -> tuple[ExportOutput, list[Operation]]:
        """The output, cloned onto the results of the calls, and the op of each call.

        `holders` gives the variable that holds each weight.
        """
        graph, moved = self.fetches[0].graph, _Rewiring(self.feeds)
        ops, effects, results = [], [], dict[Slot, Tensor]()
        with graph.as_default(), graph.name_scope("compiled/" + re.sub(r"[^\w.\-]", "_", name, flags=re.A)):
            for call in self.calls:
                outputs, updates, failed = self._add_call(call, holders, moved)
                ops.append(failed.op)
                results |= {slot: outputs[key] for key, slot in call.ports.outputs.items()}
                moved.note(
                    {x: y for x, y in results.items() if isinstance(x, Tensor) and x not in self.feeds}
                )
                moved.note({node.op: failed.op for node in call.stage.nodes})
                effects += [
                    state.Assign(holders[call.ports.weights[k]].outputs[0], x) for k, x in updates.items()
                ]
                if call.function.checks:
                    effects.append(_assertion(failed, call.function.checks))
            nodes = self.staging.program.block.nodes
            idle = [n.op for n in nodes if n in self.staging.on_host and all(y is None for y in n.outputs)]
            effects += moved.rewired(idle)
            served = {}
            for fetch, slot in zip(self.fetches, self.staging.results):
                result = results[slot] if slot in results else moved.rewired([fetch])[0]
                with graph.control_dependencies(effects):
                    served[fetch] = identity(result, "output")
                served[fetch].set_shape(fetch.shape)
        tensors = [None if x is None else served[x] for x in _export_output_to_tensors(self.endpoint.output)]
        return _clone_export_output_with_tensors(self.endpoint.output, tensors), ops

    def _add_call(self, call: Call, holders: Mapping[Slot, Operation], moved: _Rewiring) -> Any:
        exported, random_keys = call.function.exported, None
        weights = {key: _read(holders[slot]) for key, slot in call.ports.weights.items()}
        inputs = dict(zip(call.ports.inputs, moved.rewired(list(call.ports.inputs.values()))))
        if call.function.random_ops:
            first, limits = self.staging.program.random_ops[0], np.iinfo(np.int32)
            seeds = {key: first.attrs[key] for key in ("seed", "seed2")}
            random_keys = RandomUniformInt([call.function.random_ops, 2], limits.min, limits.max, **seeds)
        results = XlaCallModule(
            jax.tree.leaves((weights, inputs, random_keys)),
            version=exported.calling_convention_version,
            module=exported.mlir_module_serialized,
            Sout=[known_sizes(x.shape) for x in exported.out_avals],
            Tout=[dtypes.as_dtype(x.dtype) for x in exported.out_avals],
            platforms=[platform.upper() for platform in exported.platforms],
        )
        return jax.tree.unflatten(exported.out_tree, results)


def _read(variable: Operation) -> Tensor:
    tensor = variable.outputs[0]
    return state.ReadVariableOp(tensor) if state.is_resource(tensor) else tensor


def _assertion(failed: Tensor, checks: Sequence[Operation]) -> Operation:
    texts = ["", *(f"'{op.name}' (op: '{op.type}') got a value that it cannot take" for op in checks)]
    with failed.graph.name_scope(CHECKS_SCOPE):
        return Assert(equal(failed, 0), [gather(texts, failed)])


class _Rewiring:
    """Copies the host ops that follow a call, so that they take its results."""

    def __init__(self, feeds: Sequence[Tensor]) -> None:
        self._feeds = set(feeds)
        self._moved: dict[Element, Element] = {}

    def note(self, moved: Mapping[Any, Element]) -> None:
        self._moved.update(moved)

    def _affected(self, roots: Sequence[Element]) -> list[Operation]:
        """The ops that `roots` need, and that need something which has moved."""
        ends = self._feeds.union(self._moved)
        needed = [op for op in ancestors([x for x in roots if x not in ends], ends) if op not in self._moved]
        followers: dict[Element, list[Operation]] = {}
        for op in needed:
            inner = [other for region in op.regions for other in region.ops]
            for source in list[Element]([*op.inputs, *op.control_inputs]):
                is_end = source in ends or isinstance(source, Operation)
                followers.setdefault(source if is_end else source.op, []).append(op)
            for other in inner:  # A region is copied whole.
                followers.setdefault(other, []).append(op)
                followers.setdefault(op, []).append(other)
        found, pending = set(), list(self._moved)
        while pending:
            for op in followers.pop(pending.pop(), ()):
                found.add(op)
                pending.append(op)
        return sorted(found, key=lambda op: op._id)

    def rewired(self, roots: Sequence[Element]) -> list[Any]:
        ops = self._affected(roots)
        if ops:
            copied = set(ops)
            outer = {x.name: x for op in ops for x in op.inputs if x.op not in copied or x in self._feeds}
            controls = {f"^{x.name}": x for op in ops for x in op.control_inputs if x not in copied}
            copies: Any = import_graph_def(
                node_defs.graph_def(ops[0].graph, (node_defs.node_def(op, True) for op in ops)),
                {name: self._moved.get(x, x) for name, x in [*outer.items(), *controls.items()]},
                [op.name for op in ops],
                "host",
            )
            for op, copy in zip(ops, copies):
                self._moved |= {op: copy} | {
                    x: y for x, y in zip(op.outputs, copy.outputs) if x not in self._feeds
                }
        return [self._moved.get(x, x) for x in roots]
