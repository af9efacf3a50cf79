"""Elementwise ops against NumPy and SciPy. A row checks a group at once, which shares its compilations."""

import numpy as np
import pytest
from scipy import special

import graphlift.v1 as tf
from tests.checking import check_op, floats, ints

M = tf.math
UNIT, OTHER = floats(2, 3, low=0.1, high=0.9), floats(3, low=0.5, high=2)
SIGNED = floats(2, 3, low=-3, high=3)
WHOLE, DIVISORS = np.int32([[7, -7, 0], [-6, 5, 2]]), np.int32([2, -3, 2])
ODD = np.float32([[np.nan, np.inf, -np.inf], [0.5, 1.5, -2.5]])
COMPLEX = SIGNED + 1j * UNIT


def alike(names, source=np, module=M):
    """The ops that have the same name in both libraries."""
    return {getattr(module, name): getattr(source, name) for name in names.split()}


GROUPS = {
    "arithmetic": (
        alike("add subtract multiply divide pow maximum minimum mod")
        | {M.squared_difference: lambda x, y: (x - y) ** 2, M.xlogy: special.xlogy, M.xdivy: np.divide}
        | {tf.div_no_nan: np.divide, M.multiply_no_nan: np.multiply, M.atan2: np.atan2},
        [UNIT, OTHER],
    ),
    "signed": (
        alike("negative abs sign square exp expm1 tanh sin cos atan sinh cosh asinh reciprocal")
        | {M.sigmoid: special.expit, lambda x: tf.add_n([x, x, x]): lambda x: 3 * x},
        [SIGNED],
    ),
    "within the unit": (
        alike("sqrt log log1p tan asin acos atanh") | {lambda x: M.acosh(x + 1): lambda x: np.acosh(x + 1)},
        [UNIT],
    ),
    "special": (
        alike("erf erfc digamma", special)
        | {M.lgamma: special.gammaln, M.bessel_i0e: special.i0e, M.bessel_i1e: special.i1e},
        [UNIT],
    ),
    "incomplete": (
        {M.igamma: special.gammainc, M.igammac: special.gammaincc, M.nextafter: np.nextafter},
        [UNIT, OTHER],
    ),
    "with fixed orders": (
        {
            lambda x: M.betainc(*tf.unstack(tf.constant([2, 3], x.dtype)), x): lambda x: special.betainc(
                2, 3, x
            ),
            lambda x: M.polygamma(tf.ones([], x.dtype), x): lambda x: special.polygamma(1, x),
        },
        [UNIT],
    ),
    "rounding and NaN": (
        alike("floor ceil round rint") | {M.is_nan: np.isnan, M.is_inf: np.isinf, M.is_finite: np.isfinite},
        [ODD],
        {"gradient": False},
    ),
    "integers": (
        alike("equal not_equal less less_equal greater greater_equal mod")
        | alike("bitwise_and bitwise_or bitwise_xor", module=tf.bitwise)
        | {
            M.floordiv: np.floor_divide,
            tf.truncatemod: np.fmod,
            tf.truncatediv: lambda x, y: np.trunc(x / y),
        },
        [WHOLE, DIVISORS],
    ),
    "bits": (
        alike("left_shift right_shift", module=tf.bitwise)
        | {lambda x, _: tf.bitwise.invert(x): lambda x, _: ~x},
        [WHOLE, abs(DIVISORS)],
    ),
    "logic": (
        alike("logical_and logical_or logical_xor"),
        [ints(2, 4, 3, dtype=bool), np.array([True, False, True])],
    ),
    "complex": (alike("conj real imag angle abs exp sqrt square"), [COMPLEX]),
    "cross": ({tf.cross: np.cross}, [UNIT, SIGNED]),
    "identities": (
        {
            lambda x: tf.identity_n([x, -x])[1]: np.negative,
            lambda x: tf.ensure_shape(tf.placeholder_with_default(x, x.shape), [None, 3]): np.positive,
            lambda x: tf.check_numerics(x, "x"): np.positive,
        },
        [SIGNED],
    ),
}


@pytest.mark.parametrize("name", GROUPS)
def test_agrees_with_numpy(name):
    pairs, inputs, *options = GROUPS[name]
    want = tuple(reference(*inputs) for reference in pairs.values())
    check_op(lambda *xs: [function(*xs) for function in pairs], want, *inputs, **dict(*options))


def test_slopes_that_use_the_output_can_be_differentiated_again():
    functions = tf.exp, tf.tanh, tf.sigmoid, tf.sqrt, tf.rsqrt, tf.reciprocal
    x, s = UNIT, special.expit(UNIT)
    want = np.exp(x), np.cosh(x) ** -2, s * (1 - s), 0.5 * x**-0.5, -0.5 * x**-1.5, -(x**-2)
    check_op(lambda x: [tf.gradients(function(x), x)[0] for function in functions], want, x)


def test_nan_comes_through_the_first_operand_of_an_extreme_only_and_has_no_sign():
    def functions(x):
        return tf.maximum(x, 0), tf.minimum(x, 0), tf.maximum(0.0, x), tf.minimum(0.0, x), tf.sign(x)

    want = np.float32([[np.nan, 2], [np.nan, 0], [0, 2], [0, 0], [0, 1]])
    check_op(functions, tuple(want), np.float32([np.nan, 2]), gradient=False)
