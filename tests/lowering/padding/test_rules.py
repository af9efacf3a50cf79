"""Each primitive gives, on arrays padded with rubbish, what it gives on the true ones."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from graphlift.lowering.evaluation import Uncompilable
from graphlift.lowering.padding.equations import evaluate_padded
from graphlift.lowering.padding.sizes import PaddedSizes, value_of

FILTER = np.linspace(-1, 1, 3 * 4 * 2, dtype=np.float32).reshape(3, 4, 2)
ROWS = np.array([0, 5, 6, 7, 9, 40, -20], np.int32)


def with_gradient(function):
    def both(x):
        y, pullback = jax.vjp(function, x)
        return y, pullback(jnp.cos(y))

    return both


def convolved(x, stride):
    filter = FILTER * x.mean()
    return lax.conv_general_dilated(x, filter, (stride,), [(1, 1)], dimension_numbers=("NHC", "HIO", "NHC"))


def pooled(x, neutral, combine):
    return lax.reduce_window(x, np.float32(neutral), combine, (1, 3, 1), (1, 2, 1), [(0, 0), (1, 1), (0, 0)])


def scanned(x):
    def turn(state, row):
        return jnp.tanh(state + row), state * x.sum(1)

    return lax.scan(turn, x[:, 0], x.swapaxes(0, 1), reverse=True)[1]


# `x` has the shape [m, n, 4].
CASES = {
    "reductions": lambda x: (x.sum(1), x.max((0, 1)), x.prod(1), x.argmin(1), (x > -9).all(), x.mean()),
    "attention": with_gradient(lambda x: jax.nn.softmax(x @ x.swapaxes(1, 2)) @ x),
    "reshapes": lambda x: (
        x.reshape(-1, 4),
        x.reshape(x.shape[0], -1),
        x.reshape(2, -1),
        x.ravel().reshape(x.shape[::-1]),
    ),
    "slices": with_gradient(lambda x: jnp.concatenate([x[:, 1:], x[:, -2:], x[:, :-1:2], x], 1)),
    "tiles": with_gradient(lambda x: jnp.tile(x, (x.shape[1], 2, 1))),
    "pads": lambda x: lax.pad(x, 7.0, [(1, 2, 0), (x.shape[1] - 8, 3, 1), (0, -1, 0)]),
    "orders": lambda x: (x[::-1, ::-1], lax.cumsum(x, 1, reverse=True), lax.cummax(x, 1), jnp.sort(x, 2)),
    "gathers": with_gradient(
        lambda x: jnp.take(x, ROWS, 1, mode="clip") + x.at[:, ROWS].get(mode="fill", fill_value=3)
    ),
    "scatters": lambda x: (
        jnp.zeros((3, 4)).at[(x[..., 0] > 0).astype(np.int32)].add(x),
        x.at[:, ROWS[:5]].set(5, mode="drop"),
    ),
    "windows": lambda x: (
        lax.dynamic_slice_in_dim(x, x[0, :, 0].argmax() + 2, 3, 1),
        lax.dynamic_update_slice_in_dim(x, -x[:, 3:], x[0, 0].argmax() % 2, 1),
    ),
    "convolution": with_gradient(lambda x: convolved(x, 1)),
    "strided convolution": lambda x: convolved(x, 2),
    "pooling": with_gradient(lambda x: pooled(x, -np.inf, lax.max) * pooled(x, 0, lax.add)),
    "scan": with_gradient(scanned),
    "while": lambda x: lax.while_loop(lambda y: jnp.abs(y).sum() > 3, lambda y: y / 2, x),
    "cond": lambda x: lax.cond(x.sum() > 0, lambda: x - x.min(), lambda: x / x.shape[1]),
}


def padded(function):
    sizes = PaddedSizes({"m": (2, 4), "n": (6, 11)})
    jaxpr = jax.make_jaxpr(function)(jax.ShapeDtypeStruct((*sizes.symbols, 4), np.float32))
    return jaxpr, jax.jit(lambda x, symbols: evaluate_padded(jaxpr, [x], sizes, symbols))


@pytest.mark.parametrize("name", CASES)
def test_rubbish_in_the_padding_reaches_no_true_entry(name):
    jaxpr, on_padded = padded(CASES[name])
    for m, n in (2, 7), (3, 10):
        x = np.random.default_rng(n).standard_normal((m, n, 4), np.float32)
        wanted, symbols = jax.tree.leaves(jax.jit(CASES[name])(x)), {"m": m, "n": n}
        for rubbish in np.nan, 1e9:
            found = on_padded(np.pad(x, [(0, 4 - m), (0, 11 - n), (0, 0)], constant_values=rubbish), symbols)
            for y, aval, expected in zip(found, jaxpr.out_avals, wanted, strict=True):
                true = np.asarray(y)[tuple(slice(value_of(np, size, symbols)) for size in aval.shape)]
                np.testing.assert_allclose(true, expected, rtol=1e-4, atol=1e-5, strict=True)


@pytest.mark.parametrize("function", [lambda x: jnp.sort(x, 1), lambda x: jnp.fft.fft(x, axis=1)])
def test_what_has_no_exact_padding_is_refused(function):
    with pytest.raises(Uncompilable, match="cannot be padded"):
        padded(function)[1](np.zeros((4, 11, 4), np.float32), {"m": 2, "n": 7})
