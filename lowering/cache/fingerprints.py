"""A digest of all that decides what a segment compiles to. Names of ops are no part of it."""

from __future__ import annotations

import functools
import hashlib
import os
import platform
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from graphlift import frontend, lowering
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.definition import OpDef
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.lowering.cutting import Cutter, Segment
from graphlift.lowering.program import Block, Node
from graphlift.lowering.values import Opaque

_PLAIN = (int, float, complex, bool, str, bytes, type(None))


class _Indescribable(Exception):
    pass


@functools.cache
def _toolchain() -> list[Any]:
    """The code that compiles, and the machine that it compiles for."""
    folders = (Path(package.__path__[0]) for package in (frontend, lowering))
    stamps = (file.stat() for folder in folders for file in sorted(folder.rglob("*.py")))
    device = jax.local_devices()[0]
    return [
        [(stamp.st_size, stamp.st_mtime_ns) for stamp in stamps],
        [sys.version, np.__version__, jax.__version__, jax.lib.__version__, device.client.platform_version],
        [device.device_kind, jax.device_count(), [own.id for own in jax.local_devices()]],
        [platform.machine(), os.cpu_count()],
        repr(np.show_config(mode="dicts")["SIMD Extensions"]),
    ]


class _Describer:
    """Turns nodes into lists of plain values. A tensor or a variable is numbered where it first appears."""

    def __init__(self, cutter: Cutter, passed: Iterable[Tensor]) -> None:
        self._cutter, self._passed = cutter, set(passed)
        self._numbers: dict[Any, int] = {}

    def __call__(self, value: Any) -> Any:
        if type(value) in _PLAIN:
            return value
        if isinstance(value, Tensor | Operation | Region):
            is_new = value not in self._numbers
            number = self._numbers.setdefault(value, len(self._numbers))
            return (number, self._tensor(value)) if is_new and isinstance(value, Tensor) else (number,)
        if isinstance(value, tuple | list):
            return list(map(self, value))
        if isinstance(value, Mapping):
            return list(map(self, value.items()))
        if isinstance(value, np.ndarray | np.generic):
            data = repr(value.tolist()).encode() if value.dtype == object else value.tobytes()
            return value.dtype.name, value.shape, hashlib.sha256(data).digest() if len(data) > 32 else data
        if isinstance(value, DType | TensorShape) or jax.export.is_symbolic_dim(value):
            return repr(value)
        if isinstance(value, OpDef):
            return value.type
        if isinstance(value, Opaque):
            return type(value).__name__, self(value.shape)
        if isinstance(value, jax.ShapeDtypeStruct):
            return value.dtype.name, self(value.shape)
        if isinstance(value, Node):
            return self._node(value)
        if isinstance(value, Block):
            return self([value.parameters, value.nodes, value.results])
        raise _Indescribable

    def _tensor(self, tensor: Tensor) -> Any:
        is_constant = self._cutter.program.is_constant(tensor)
        known = tensor.op.attrs["value"] if is_constant else tensor.static.value
        return is_constant, self(
            [tensor.dtype, tensor.static.shape, None if tensor in self._passed else known]
        )

    def _node(self, node: Node) -> Any:
        cutter = self._cutter
        if node.idle:
            return None
        if node.op.type == "XlaCallModule":  # Its function is an annotation.
            raise _Indescribable
        facts = (
            node in cutter.must_fold,
            node in cutter.counter_sized,
            cutter.program.random_index.get(node.op),
        )
        return self([node.definition, node.attrs, node.inputs, node.outputs, node.bodies, facts])


def fingerprint(cutter: Cutter, segment: Segment, passed: Iterable[Tensor], *particulars: Any) -> str | None:
    """None if a part of it cannot be described. The values of the `passed` constants do not count."""
    settings = [os.environ.get(name) for name in ("XLA_FLAGS", "LIBTPU_INIT_ARGS")]
    parts = segment.inputs, segment.nodes, segment.outputs, len(cutter.program.random_ops), particulars
    try:
        description = _Describer(cutter, passed)(parts)
    except _Indescribable:
        return None
    return hashlib.sha256(repr([_toolchain(), settings, description]).encode()).hexdigest()
