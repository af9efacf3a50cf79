"""Operations on the bits of integers."""

from graphlift.frontend.dtypes import INTEGER
from graphlift.frontend.ops.math.elementwise import binary, unary

bitwise_and = binary("BitwiseAnd", INTEGER, "The bits set in both x and y.")
bitwise_or = binary("BitwiseOr", INTEGER, "The bits set in x or y.")
bitwise_xor = binary("BitwiseXor", INTEGER, "The bits set in just one of x and y.")
left_shift = binary("LeftShift", INTEGER, "x << y, with y clamped to the dtype's bit positions.")
right_shift = binary("RightShift", INTEGER, "x >> y, with y clamped to the dtype's bit positions.")
invert = unary("Invert", INTEGER, "Every bit flipped.")
