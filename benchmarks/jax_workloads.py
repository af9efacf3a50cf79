"""The workloads of tf1_workloads.py as one would write them in JAX by hand."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from worker import serve

rng = np.random.RandomState(0)
floats = lambda *s: rng.randn(*s).astype("float32")
ints = lambda high, *s: rng.randint(high, size=s).astype("int32")
layer = lambda *s: (floats(*s) / np.float32(np.prod(s[:-1]) ** 0.5), np.zeros(s[-1], "float32"))
dense = lambda p, x: x @ p[0] + p[1]
xent = lambda logits, y: -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1).mean()


def adam(loss, params, *batch):
    @functools.partial(jax.jit, donate_argnums=0)
    def update(state, *batch):
        p, m, v, t = state
        value, g = jax.value_and_grad(loss)(p, *batch)
        m = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, m, g)
        v = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, v, g)
        rate = 1e-4 * jnp.sqrt(1 - 0.999**t) / (1 - 0.9**t)
        return (
            jax.tree.map(lambda p, m, v: p - rate * m / (jnp.sqrt(v) + 1e-8), p, m, v),
            m,
            v,
            t + 1,
        ), value

    zeros = lambda: jax.tree.map(np.zeros_like, params)
    return stateful(update, (params, zeros(), zeros(), np.float32(1)), batch)


def stateful(update, state, batch):
    state = jax.device_put(state)

    def step():
        nonlocal state
        state, value = update(state, *batch)
        return np.asarray(value)

    return step


def tiny():
    f, x = jax.jit(lambda x: x * 2 + 1), floats(4)
    return lambda: np.asarray(f(x))


def mlp():
    loss = lambda p, x, y: xent(dense(p[2], jax.nn.relu(dense(p[1], jax.nn.relu(dense(p[0], x))))), y)
    return adam(loss, [layer(784, 256), layer(256, 256), layer(256, 10)], floats(128, 784), ints(10, 128))


def cnn():
    def loss(p, h, y):
        for w, b in p[:2]:
            h = jax.nn.relu(
                jax.lax.conv_general_dilated(h, w, (1, 1), "SAME", dimension_numbers=("NHWC", "HWIO", "NHWC"))
                + b
            )
            h = jax.lax.reduce_window(h, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return xent(dense(p[3], jax.nn.relu(dense(p[2], h.reshape(64, -1)))), y)

    return adam(
        loss,
        [layer(5, 5, 1, 32), layer(5, 5, 32, 64), layer(3136, 256), layer(256, 10)],
        floats(64, 28, 28, 1),
        ints(10, 64),
    )


def block_params():
    norm = lambda: (np.ones(256, "float32"), np.zeros(256, "float32"))
    return [layer(256, 256) for _ in range(4)] + [layer(256, 1024), layer(1024, 256), norm(), norm()]


def transformer():
    norm = lambda p, h: (
        (h - h.mean(-1, keepdims=True)) * jax.lax.rsqrt(h.var(-1, keepdims=True) + 1e-6) * p[0] + p[1]
    )

    def loss(params, x, y):
        h = params[0][x].reshape(-1, 256)
        for p in params[2]:
            q, k, v = (dense(w, h).reshape(8, 128, 4, 64).transpose(0, 2, 1, 3) for w in p[:3])
            a = jax.nn.softmax(q @ k.swapaxes(2, 3) / 8) @ v
            h = norm(p[6], h + dense(p[3], a.transpose(0, 2, 1, 3).reshape(-1, 256)))
            h = norm(p[7], h + dense(p[5], jax.nn.gelu(dense(p[4], h))))
        return xent(dense(params[1], h.reshape(8, 128, 256)[:, 0]), y)

    return adam(
        loss,
        [floats(1000, 256), layer(256, 2), [block_params() for _ in range(4)]],
        ints(1000, 8, 128),
        ints(2, 8),
    )


def lstm():
    def loss(p, x, y):
        def cell(states, h):
            new = []
            for w, (c, prev) in zip(p, states):
                i, j, f, o = jnp.split(dense(w, jnp.concatenate([h, prev], 1)), 4, 1)
                c = c * jax.nn.sigmoid(f + 1) + jax.nn.sigmoid(i) * jnp.tanh(j)
                h = jnp.tanh(c) * jax.nn.sigmoid(o)
                new.append((c, h))
            return new, None

        states, _ = jax.lax.scan(cell, [(jnp.zeros((50, 128)),) * 2] * 2, x.swapaxes(0, 1))
        return xent(dense(p[2], states[1][1]), y)

    return adam(loss, [layer(192, 512), layer(256, 512), layer(128, 10)], floats(50, 50, 64), ints(10, 50))


def pinn():
    def loss(p, x, t):
        def u(x, t):
            h = jnp.concatenate([x, t], 1)
            for w in p[:-1]:
                h = jnp.tanh(dense(w, h))
            return dense(p[-1], h)

        first = jax.grad(lambda x, t: u(x, t).sum(), (0, 1))
        u_x, u_t = first(x, t)
        return jnp.square(u_t + u(x, t) * u_x - 0.01 * jax.grad(lambda x: first(x, t)[0].sum())(x)).mean()

    return adam(
        loss,
        [layer(2, 20)] + [layer(20, 20) for _ in range(7)] + [layer(20, 1)],
        floats(10000, 1),
        floats(10000, 1),
    )


def embedding():
    @functools.partial(jax.jit, donate_argnums=0)
    def update(state, x, y):
        table, total = state
        value, g = jax.value_and_grad(lambda rows: jnp.square(rows.sum((1, 2)) - y).mean())(table[x])
        total = total.at[x].add(g * g)
        return (table.at[x].add(-0.01 * g * jax.lax.rsqrt(total[x])), total), value

    return stateful(
        update,
        (floats(500000, 64), np.full((500000, 64), 0.1, "float32")),
        (ints(500000, 512, 8), floats(512)),
    )


def decode():
    @jax.jit
    def generate(params, h):
        def body(i, carry):
            h, grown = carry[0], []
            for p, (ks, vs) in zip(params, carry[1]):
                q, k, v = (dense(w, h).reshape(4, 1, 64) for w in p[:3])
                ks, vs = (jax.lax.dynamic_update_slice_in_dim(c, n, i, 1) for c, n in ((ks, k), (vs, v)))
                a = jax.nn.softmax(q @ ks.swapaxes(1, 2) / 8, where=jnp.arange(128) <= i) @ vs
                h = jnp.tanh(h + dense(p[3], a.reshape(1, 256)))
                h = jnp.tanh(h + dense(p[5], jax.nn.gelu(dense(p[4], h))))
                grown.append((ks, vs))
            return h, grown

        return jax.lax.fori_loop(0, 128, body, (h, [(jnp.zeros((4, 128, 64)),) * 2] * 4))[0]

    params, x = jax.device_put([block_params() for _ in range(4)]), floats(1, 256)
    return lambda: np.asarray(generate(params, x))


if __name__ == "__main__":
    serve([tiny, mlp, cnn, transformer, lstm, pinn, embedding, decode], lambda build: build())
