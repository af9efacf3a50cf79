"""How many floating-point operations TensorFlow counts for an op. It counts none for any other type."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any


def _size(tensor: Any) -> int:
    tensor.shape.assert_is_fully_defined()
    return tensor.shape.num_elements()


def _product(op: Any) -> int:
    is_flipped = op.attrs.get("transpose_a") or op.attrs.get("adj_x")
    a = op.inputs[0]
    return 2 * _size(op.outputs[0]) * (_size(a) and a.shape.as_list()[-2 if is_flipped else -1])


def _convolution(image: Any, kernel: Any, skipped: int) -> int:
    return 2 * _size(image) * (_size(kernel) and math.prod(kernel.shape.as_list()[:-skipped]))


def _each_result(count: int) -> Callable[[Any], int]:
    return lambda op: count * _size(op.outputs[0])


_COUNTS: dict[str, Callable[[Any], int]] = {
    op_type: count
    for types, count in {
        "Add Sub Mul RealDiv Maximum Minimum Pow Reciprocal Square Log Neg BiasAdd": _each_result(1),
        "Greater GreaterEqual Less LessEqual Equal NotEqual AssignAdd AssignSub": _each_result(1),
        "Rsqrt SquaredDifference": _each_result(2),
        "Softmax": _each_result(5),
        "L2Loss": lambda op: 3 * _size(op.inputs[0]) - 1,
        "Mean": lambda op: _size(op.inputs[0]),
        "Sum ArgMax ArgMin": lambda op: _size(op.inputs[0]) - _size(op.outputs[0]),
        "AddN": lambda op: _size(op.inputs[0]) * (len(op.inputs) - 1),
        "AvgPool MaxPool": lambda op: _size(op.outputs[0]) * math.prod(op.attrs["ksize"]),
        "MatMul BatchMatMul": _product,
        "Conv2D Conv3D": lambda op: _convolution(op.outputs[0], op.inputs[1], 1),
        "DepthwiseConv2dNative": lambda op: _convolution(op.outputs[0], op.inputs[1], 2),
        "Conv2DBackpropInput": lambda op: (
            (_convolution(op.outputs[0], op.inputs[1], 1) * op.inputs[1].shape.as_list()[-1])
            // (op.inputs[1].shape.as_list()[-2] * math.prod(op.attrs["strides"]))
        ),
    }.items()
    for op_type in types.split()
}


def count_flops(op: Any) -> int | None:
    """None for a type that has no count. Raises ValueError if a shape is not fully known."""
    return _COUNTS[op.type](op) if op.type in _COUNTS else None
