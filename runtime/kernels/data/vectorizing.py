"""Runs the commonest function of records, a parse into fixed shapes and then casts, on a whole batch."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from graphlift.formats.errors import OpError
from graphlift.lowering.program import Node
from graphlift.lowering.values import Values
from graphlift.runtime.interpreter import Interpreter
from graphlift.runtime.kernels.data.components import stack
from graphlift.runtime.kernels.data.recipes import Body, Element
from graphlift.runtime.kernels.parsing.examples import parse_example

_PARSE = "ParseSingleExample"


def is_vectorizable(body: Body) -> bool:
    """Whether `body` gives, for a batch of elements, the batch of its results."""
    block, varying = body.block, set(body.block.parameters)
    nodes = [node for node in block.nodes if not node.idle]
    for node in nodes:
        if node.op.type == _PARSE:
            fixed = not node.attrs["sparse_keys"] and all(None not in s for s in node.attrs["dense_shapes"])
            if not fixed or not all(map(body.plan.program.is_constant, node.inputs[1:])):
                return False
        elif node.op.type not in ("Cast", "Identity"):
            return False
        if node.inputs[0] not in varying:
            return False
        varying.update(node.outputs)
    return any(node.op.type == _PARSE for node in nodes) and varying.issuperset(block.results)


def _parse(node: Node, values: Values) -> None:
    records, *defaults = (values[slot] for slot in node.inputs)  # type: ignore[index]
    if records.ndim != 1:
        raise ValueError("Each record must be a scalar")
    keys = [np.array(key.encode(errors="surrogateescape"), object) for key in node.attrs["dense_keys"]]
    attrs = {name: node.attrs[name] for name in ("sparse_types", "Tdense", "dense_shapes")}
    values.update(zip(node.op.outputs, parse_example(records, np.empty(0), [], keys, defaults, **attrs)))


def call_on_batch(body: Body, elements: Sequence[Element]) -> Element | None:
    """The batch of results; None if some element fails, which a call for each must then report."""
    values, interpreter = Values(), Interpreter(body.plan)
    try:
        for index, (parameter, parts) in enumerate(zip(body.block.parameters, zip(*elements))):
            values[parameter] = stack(parts, index)
        with np.errstate(all="ignore"):
            for node in body.block.nodes:
                if not node.idle:
                    (_parse if node.op.type == _PARSE else interpreter.run)(node, values)
    except (ValueError, OpError):
        return None
    return [values[result] for result in body.block.results]
