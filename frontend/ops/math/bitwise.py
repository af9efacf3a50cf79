"""Operations on the bits of integers."""

from __future__ import annotations

import numpy as np

from graphlift.frontend.dtypes import INTEGER, uint8
from graphlift.frontend.graph.convert import convert_alike
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.math.elementwise import binary, unary
from graphlift.frontend.ops.math.reductions import reduce_sum

bitwise_and = binary("BitwiseAnd", INTEGER, "The bits set in both x and y.")
bitwise_or = binary("BitwiseOr", INTEGER, "The bits set in x or y.")
bitwise_xor = binary("BitwiseXor", INTEGER, "The bits set in just one of x and y.")
left_shift = binary("LeftShift", INTEGER, "x << y, with y clamped to the dtype's bit positions.")
right_shift = binary("RightShift", INTEGER, "x >> y, with y clamped to the dtype's bit positions.")
invert = unary("Invert", INTEGER, "Every bit flipped.")
population_count = unary("PopulationCount", INTEGER, "How many bits are set.", "uint8")


def compare_and_bitpack(input: TensorLike, threshold: TensorLike, name: str | None = None) -> Tensor:
    """Whether each entry is above `threshold`, with eight of the last axis to a byte, highest bit first."""
    with name_scope(name, "CompareAndBitpack", [input, threshold]) as scope:
        x, limit = convert_alike(input, threshold)
        shapes.with_rank_at_least(x.static.shape, 1)
        limit.static.scalar("threshold")
        above = cast(x & ~limit if x.dtype.is_bool else x > limit, uint8)
        octets = reshape(above, concat([shape(x)[:-1], [shape(x)[-1] // 8, 8]], 0))
        return reduce_sum(octets * (128 >> np.arange(8, dtype=np.uint8)), -1, name=scope)
