"""The ops that a TPU cannot run, which are refused by name since its compiler knows nothing of the graph."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from graphlift.formats import errors
from graphlift.frontend import dtypes
from graphlift.frontend.ops.math.fourier import SUFFIXES
from graphlift.lowering.cutting import Cutter
from graphlift.lowering.failures import locate
from graphlift.lowering.program import Node

_TRANSFORMS = [kind + suffix for kind in ("FFT", "IFFT", "RFFT", "IRFFT") for suffix in SUFFIXES.values()]
_REFUSED = {
    **dict.fromkeys(("MatMul", "BatchMatMulV2", "Einsum"), (dtypes.int64, dtypes.uint64)),
    **dict.fromkeys(_TRANSFORMS, (dtypes.complex128, dtypes.float64)),
}
_MOST_LISTED = 10


def nested(nodes: Iterable[Node]) -> Iterator[Node]:
    """The nodes that do work, with those of their bodies."""
    for node in nodes:
        if not node.idle:
            yield node
            for body in node.bodies.values():
                yield from nested(body.nodes)


def _problem(node: Node) -> str | None:
    call = node
    while "forward" in call.attrs:
        call = call.attrs["forward"]
    kind = call.definition.rule
    if kind == "Einsum" and len(node.inputs) == 1:  # It has no product.
        return None
    dtype = next((x for x in node.dtypes if x in _REFUSED.get(kind, ())), None)
    return dtype and f"'{node.op.name}' ({call.definition.type} of {dtype.name})"


def refuse_for_tpu(cutter: Cutter, nodes: Iterable[Node]) -> None:
    """Raise UnimplementedError, listing those of `nodes` that a TPU cannot run."""
    compiled = (node for node in nested(nodes) if cutter.folded.isdisjoint(node.outputs))
    refused = {node: problem for node in compiled if (problem := _problem(node))}
    if refused:
        more = f" and {len(refused) - _MOST_LISTED} more" * (len(refused) > _MOST_LISTED)
        problem = (
            f"A TPU cannot run {', '.join(list(refused.values())[:_MOST_LISTED])}{more}. "
            "Use a narrower type, or keep the op on the host with tf.contrib.tpu.outside_compilation."
        )
        raise locate(errors.UnimplementedError, problem, next(iter(refused)).op)
