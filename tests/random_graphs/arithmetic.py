"""Recipes for elementwise arithmetic, reductions, products and linear algebra."""

import numpy as np

from tests.random_graphs.recipes import (
    COMPLEX,
    EVERY,
    FLOATS,
    INDEX,
    INTEGERS,
    NUMBERS,
    REAL,
    SIGNED,
    SINGLE,
    WIDE,
    collector,
)

RECIPES = []
recipe = collector(RECIPES)


def unary(f, g, domain="any"):
    return f(g.x(domain=domain))


def binary(f, g, domains=("any", "any")):
    shape = g.shape()
    return f(*(g.x(g.broadcastable(shape), domain=domain) for domain in domains))


def reduction(f, g, domain="any"):
    shape = g.shape()
    axes = [axis - g.pick(0, len(shape)) for axis in range(len(shape)) if g.chance()]
    return f(g.x(shape, domain=domain), g.given(axes) if axes else None, keepdims=g.chance())


for names, dtypes in [
    ("negative abs sign square", SIGNED + COMPLEX),
    ("exp log tanh sigmoid reciprocal sin cos log1p expm1", FLOATS + COMPLEX),
    ("floor ceil erf erfc is_nan is_inf is_finite nn.softplus nn.softsign nn.elu nn.selu", FLOATS),
    ("tan asin acos atan sinh cosh asinh atanh rint log_sigmoid math.bessel_i0e math.bessel_i1e", WIDE),
    ("round nn.relu nn.relu6", SIGNED),
    ("nn.leaky_relu nn.swish nn.l2_loss", FLOATS),
    ("real imag conj angle", COMPLEX),
    ("logical_not", ["bool"]),
    ("bitwise.invert", (*INTEGERS, "uint32", "uint64")),
    ("zeros_like ones_like", (*NUMBERS, "bool")),
    ("identity stop_gradient shape size rank", EVERY),
]:
    recipe(names, dtypes)(unary)
# TensorFlow's float32 root of infinity is NaN, and the others differ at their poles: see docs/differences.md.
recipe("sqrt rsqrt", FLOATS + COMPLEX)(lambda f, g: unary(f, g, "finite" if g.dtype == "float32" else "any"))
recipe("lgamma digamma", WIDE)(lambda f, g: unary(f, g, "positive"))
recipe("acosh", WIDE)(lambda f, g: f(g.x(domain="positive") + 1))

for names, dtypes in [
    ("add subtract multiply", (*SIGNED, *COMPLEX, "uint8", "int16", "bfloat16")),
    ("add multiply truediv divide div squared_difference pow", SIGNED + COMPLEX),
    ("maximum minimum floordiv", SIGNED),
    ("floormod truncatemod", WIDE + INDEX),
    ("truncatediv", (*INDEX, "uint8", "int16")),
    ("less less_equal greater greater_equal", (*SIGNED, "uint8", "int8", "int16")),
    ("equal not_equal", (*SIGNED, *COMPLEX, "uint8", "int8", "bool", "string")),
    ("atan2 div_no_nan math.multiply_no_nan math.xlogy math.xdivy", WIDE),
    ("complex", WIDE),
    ("logical_and logical_or logical_xor", ["bool"]),
    ("bitwise.bitwise_and bitwise.bitwise_or bitwise.bitwise_xor", (*INTEGERS, "uint32", "uint64")),
    ("bitwise.left_shift bitwise.right_shift", (*INTEGERS, "uint32", "uint64")),
]:
    recipe(names, dtypes)(binary)
recipe("igamma igammac", WIDE)(lambda f, g: binary(f, g, ("positive", "positive")))
recipe("floordiv floormod pow", INDEX)(lambda f, g: binary(f, g, ("any", "positive")))

recipe("reduce_sum reduce_prod reduce_mean", SIGNED + COMPLEX)(reduction)
recipe("reduce_max reduce_min count_nonzero", REAL)(reduction)
recipe("reduce_logsumexp math.reduce_variance", FLOATS)(reduction)
recipe("math.reduce_std", WIDE)(lambda f, g: reduction(f, g, "finite"))
recipe("reduce_all reduce_any", ["bool"])(reduction)


@recipe("cast cast saturate_cast", (*REAL, "bfloat16"))
def _(f, g):
    return f(g.x(), g.pick(*(REAL if f is g.tf.saturate_cast else (*NUMBERS, "bool"))))


@recipe("cast", (*COMPLEX, "bool"))
def _(f, g):
    return f(g.x(), g.pick(*NUMBERS, "bool"))


@recipe("bitcast", ("float32", "int32"))
def _(f, g):
    return f(g.x(domain="finite"), g.pick("int32", "uint8", "int16"))


@recipe("add_n accumulate_n", SIGNED)
def _(f, g):
    shape = g.shape()
    inputs = [g.x(shape) for _ in range(g.between(1, 3))]
    return f(inputs) if f is g.tf.add_n else f(inputs, shape)


@recipe("clip_by_value", SIGNED)
def _(f, g):
    return f(g.x(), g.pick(-1, 0), g.pick(0, 1, 2))


@recipe("clip_by_norm", WIDE)
def _(f, g):
    return f(g.x(g.shape(1), domain="finite"), g.pick(0.7, 3.1), g.pick(None, [0]))


@recipe("clip_by_global_norm", WIDE)
def _(f, g):
    clipped, norm = f([g.x(domain="finite"), g.x(domain="finite")], g.pick(0.7, 5.1))
    return [norm, *clipped]


@recipe("argmax argmin", REAL)
def _(f, g):
    shape = g.shape(1)
    return f(g.x(shape), g.given(g.axis(shape)), output_type=g.pick(*INDEX))


@recipe("cumsum cumprod", SIGNED)
def _(f, g):
    shape = g.shape(1)
    x = g.x(shape, domain="positive" if f is g.tf.cumprod else "any")  # Its gradient divides by x.
    return f(x, g.given(g.axis(shape)), exclusive=g.chance(), reverse=g.chance())


@recipe("norm", WIDE)
def _(f, g):
    shape = g.shape(1)
    return f(g.x(shape, domain="finite"), g.pick(1, 2, np.inf), g.pick(None, g.axis(shape)), g.chance())


@recipe("segment_sum segment_mean segment_max segment_min segment_prod", WIDE + INDEX)
def _(f, g):
    shape = g.shape(1)
    return f(g.x(shape, domain="finite"), g.indices(shape[:1], 4, arrange=np.sort))


@recipe("unsorted_segment_sum unsorted_segment_max unsorted_segment_min unsorted_segment_prod", WIDE + INDEX)
@recipe("unsorted_segment_mean unsorted_segment_sqrt_n", WIDE)
def _(f, g):
    shape, count = g.shape(1), g.between(1, 4)
    ids = g.indices(shape[:1], count, low=g.pick(0, 0, -1))
    return f(g.x(shape, domain="finite"), ids, g.given(count))


@recipe("sparse_segment_sum sparse_segment_mean sparse_segment_sqrt_n", WIDE)
def _(f, g):
    shape, count = g.shape(1, empty=False), g.size()
    return f(
        g.x(shape), g.indices([count], shape[0], "int32"), g.indices([count], 3, "int32", arrange=np.sort)
    )


@recipe("bincount", ["int32"])
def _(f, g):
    shape = g.shape(1, 2)
    weights = g.x(shape, "float32") if g.chance() else None
    return f(g.indices(shape, 5, "int32"), weights, g.pick(None, 3), g.pick(None, 4))


@recipe("confusion_matrix", INDEX)
def _(f, g):
    shape = [g.size(False)]
    return f(g.indices(shape, 3), g.indices(shape, 3), g.pick(None, 4))


@recipe("histogram_fixed_width", WIDE)
def _(f, g):
    return f(g.x(domain="finite"), np.array([-1, 2], g.dtype), g.between(1, 6))


@recipe("range", WIDE + INDEX)
def _(f, g):
    delta = g.x([], domain="positive")
    start, limit = g.x([], domain="finite"), g.x([], domain="positive") + 7
    return f(start, limit, delta) if g.chance() else f(limit, start, -delta)


@recipe("linspace", WIDE)
def _(f, g):
    return f(g.x([], domain="finite"), g.x([], domain="finite"), g.given(g.between(1, 5)))


@recipe("matmul matmul", (*FLOATS, *COMPLEX, "int32"))
def _(f, g):
    batch, (m, k, n) = g.shape(0, 1), g.shape(3, 3)
    flip_a, flip_b, how = g.chance(), g.chance(), g.pick("transpose", "adjoint")
    a = g.x(batch + ([k, m] if flip_a else [m, k]))
    b = g.x(g.broadcastable(batch) + ([n, k] if flip_b else [k, n]))
    return f(a, b, **{how + "_a": flip_a, how + "_b": flip_b})


@recipe("tensordot", WIDE)
def _(f, g):
    shared = g.shape(1, 2, empty=False)
    return f(g.x(g.shape(0, 1) + shared), g.x(shared + g.shape(0, 1)), len(shared))


@recipe("einsum", WIDE)
def _(f, g):
    equation = g.pick("ij,jk->ik", "bij,bjk->bik", "ij,ij->i", "ijk->kj", "i,j->ij", "bij,jk->bki", "i,i->")
    sizes = dict(zip("bijk", g.shape(4, 4, empty=False)))
    shapes = [[sizes[letter] for letter in term] for term in equation.split("->")[0].split(",")]
    return f(equation, *(g.tf.reshape(g.x(shape, domain="finite"), shape) for shape in shapes))


def well_conditioned(g, batch, n):
    """Symmetric matrices whose diagonal outweighs the rest of their rows."""
    x = g.x([*batch, n, n], domain="unit")
    return x + g.tf.linalg.matrix_transpose(x) + np.diag(6 + 3 * np.arange(n)).astype(g.dtype)


@recipe("linalg.inv linalg.det linalg.cholesky linalg.slogdet linalg.logdet linalg.eigvalsh", WIDE)
def _(f, g):
    return f(well_conditioned(g, g.shape(0, 1), g.size(False)))


@recipe("linalg.solve linalg.triangular_solve", WIDE)
def _(f, g):
    batch, n = g.shape(0, 1), g.size(False)
    return f(well_conditioned(g, batch, n), g.x([*batch, n, g.size()], domain="finite"), adjoint=g.chance())


@recipe("linalg.svd", WIDE)
def _(f, g):
    return f(well_conditioned(g, g.shape(0, 1), g.size(False)), compute_uv=False)


@recipe("linalg.trace linalg.diag_part linalg.matrix_transpose linalg.adjoint", WIDE + COMPLEX)
def _(f, g):
    return f(g.x(g.shape(2)))


@recipe("signal.fft signal.ifft signal.fft2d signal.irfft", ["complex64"])
@recipe("signal.rfft signal.rfft2d", SINGLE)
def _(f, g):
    return f(g.x([g.size(False), g.pick(2, 3, 4, 6)], domain="finite"))
