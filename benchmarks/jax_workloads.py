"""The workloads of tf1_workloads.py as one would write them in JAX by hand."""

import functools
import itertools
import time

import jax
import jax.numpy as jnp
import numpy as np
from worker import seeded, sentences, serve

from graphlift.lowering.targets.arithmetic import count

TRACES = []
rng = np.random.RandomState(0)
floats = lambda *s: rng.randn(*s).astype("float32")
ints = lambda high, *s: rng.randint(high, size=s).astype("int32")
positions = itertools.count()
weights = lambda *s: seeded(next(positions), s)
layer = lambda *s: (weights(*s), weights(s[-1]))
scale_and_offset = lambda n: (weights(n), weights(n))
dense = lambda p, x: x @ p[0] + p[1]
xent = lambda logits, y: -jnp.take_along_axis(jax.nn.log_softmax(logits), y[:, None], 1).mean()


def adam(loss, params, *batch, stream=None):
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
    return stateful(update, (params, zeros(), zeros(), np.float32(1)), stream or [batch])


def stateful(update, start, batches):
    """The workload that calls `update(state, *batch)`, which gives the next state and a result."""
    state = jax.tree.map(jnp.array, start)

    def step(number):
        nonlocal state
        state, value = update(state, *batches[number % len(batches)])
        return np.asarray(value)

    def results():
        nonlocal state
        state = jax.tree.map(jnp.array, start)
        return list(map(step, (0, 8, 9)))

    if len(batches) == 1:
        TRACES.append(lambda: jax.make_jaxpr(update)(state, *batches[0]))
    return step, results


def tiny():
    f, x = jax.jit(lambda x: x * 2 + 1), floats(4)
    return (lambda _: np.asarray(f(x))), lambda: [f(x)] * 3


def mlp():
    loss = lambda p, x, y: xent(dense(p[2], jax.nn.relu(dense(p[1], jax.nn.relu(dense(p[0], x))))), y)
    return adam(loss, [layer(784, 256), layer(256, 256), layer(256, 10)], floats(128, 784), ints(10, 128))


def conv(h, w, stride=1, groups=1):
    layout = "NHWC", "HWIO", "NHWC"
    return jax.lax.conv_general_dilated(
        h, w, (stride, stride), "SAME", dimension_numbers=layout, feature_group_count=groups
    )


def cnn():
    def loss(p, h, y):
        for w, b in p[:2]:
            h = jax.nn.relu(conv(h, w) + b)
            h = jax.lax.reduce_window(h, -jnp.inf, jax.lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
        return xent(dense(p[3], jax.nn.relu(dense(p[2], h.reshape(64, -1)))), y)

    return adam(
        loss,
        [layer(5, 5, 1, 32), layer(5, 5, 32, 64), layer(3136, 256), layer(256, 10)],
        floats(64, 28, 28, 1),
        ints(10, 64),
    )


def normalized(p, h):
    return (h - h.mean((0, 1, 2))) * jax.lax.rsqrt(h.var((0, 1, 2)) + 1e-3) * p[0] + p[1]


def resnet():
    unit = lambda p, h, stride=1: normalized(p[1], conv(h, p[0], stride))

    def loss(p, h, y):
        h = jax.nn.relu(unit(p[0], h))
        h = jax.nn.relu(h + unit(p[2], jax.nn.relu(unit(p[1], h))))
        h = jax.nn.relu(unit(p[3], h, 2) + unit(p[5], jax.nn.relu(unit(p[4], h, 2))))
        return xent(dense(p[6], h.mean((1, 2))), y)

    shapes = (3, 3, 32), (3, 32, 32), (3, 32, 32), (1, 32, 64), (3, 32, 64), (3, 64, 64)
    params = [(weights(k, k, i, o), scale_and_offset(o)) for k, i, o in shapes] + [layer(64, 10)]
    return adam(loss, params, floats(32, 32, 32, 3), ints(10, 32))


def depthwise():
    def loss(p, h, y):
        h = jax.nn.relu6(normalized(p[1], conv(h, p[0], 2)))
        for (spatial, first, mixing, second), stride in zip(p[2], (1, 2, 1)):
            h = jax.nn.relu6(normalized(first, conv(h, spatial.swapaxes(2, 3), stride, h.shape[-1])))
            h = jax.nn.relu6(normalized(second, conv(h, mixing)))
        return xent(dense(p[3], h.mean((1, 2))), y)

    separable = lambda i, o: (
        weights(3, 3, i, 1),
        scale_and_offset(i),
        weights(1, 1, i, o),
        scale_and_offset(o),
    )
    params = [weights(3, 3, 3, 32), scale_and_offset(32)]
    params += [[separable(32, 64), separable(64, 128), separable(128, 128)], layer(128, 10)]
    return adam(loss, params, floats(32, 64, 64, 3), ints(10, 32))


def block_params(norms):
    norm = lambda: scale_and_offset(256) if norms else None
    attention, first = [layer(256, 256) for _ in range(4)], norm()
    return [*attention, layer(256, 1024), layer(1024, 256), first, norm()]


def transformer():
    norm = lambda p, h: (
        (h - h.mean(-1, keepdims=True)) * jax.lax.rsqrt(h.var(-1, keepdims=True) + 1e-6) * p[0] + p[1]
    )

    def loss(params, x, y):
        h = params[0][x].reshape(-1, 256)
        for p in params[1]:
            q, k, v = (dense(w, h).reshape(8, 128, 4, 64).transpose(0, 2, 1, 3) for w in p[:3])
            a = jax.nn.softmax(q @ k.swapaxes(2, 3) / 8) @ v
            h = norm(p[6], h + dense(p[3], a.transpose(0, 2, 1, 3).reshape(-1, 256)))
            h = norm(p[7], h + dense(p[5], jax.nn.gelu(dense(p[4], h))))
        return xent(dense(params[2], h.reshape(8, 128, 256)[:, 0]), y)

    return adam(
        loss,
        [weights(1000, 256), [block_params(True) for _ in range(4)], layer(256, 2)],
        ints(1000, 8, 128),
        ints(2, 8),
    )


def lstm_cell(w, h, state):
    i, j, f, o = jnp.split(dense(w, jnp.concatenate([h, state[1]], 1)), 4, 1)
    c = state[0] * jax.nn.sigmoid(f + 1) + jax.nn.sigmoid(i) * jnp.tanh(j)
    return c, jnp.tanh(c) * jax.nn.sigmoid(o)


def lengths():
    """Each batch is padded further by hand, to a multiple of 32."""

    def loss(p, words, tags, counts):
        def turn(state, h):
            state = lstm_cell(p[1], h, state)
            return state, state[1]

        h = jax.lax.scan(turn, (jnp.zeros((32, 128)),) * 2, p[0][words.T])[1].swapaxes(0, 1)
        losses = -jnp.take_along_axis(jax.nn.log_softmax(dense(p[2], h)), tags[..., None], 2)[..., 0]
        return losses.mean(where=jnp.arange(tags.shape[1]) < counts[:, None])

    padded = lambda x: np.pad(x, [(0, 0), (0, -x.shape[1] % 32)])
    stream = [(padded(words), padded(tags), counts) for words, tags, counts in sentences()]
    return adam(loss, [weights(5000, 64), layer(192, 512), layer(128, 20)], stream=stream)


def lstm():
    def loss(p, x, y):
        def cell(states, h):
            first = lstm_cell(p[0], h, states[0])
            return [first, lstm_cell(p[1], first[1], states[1])], None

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
        (weights(500000, 64), np.full((500000, 64), 0.1, "float32")),
        [(ints(500000, 512, 8), floats(512))],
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

    params, x = jax.device_put([block_params(False) for _ in range(4)]), floats(1, 256)
    TRACES.append(lambda: jax.make_jaxpr(generate)(params, x))
    return (lambda _: np.asarray(generate(params, x))), lambda: [generate(params, x)] * 3


@functools.cache
def flops():
    return sum(count(trace().jaxpr).flops for trace in TRACES)


def seconds_at_peak():
    """How long the step's products and convolutions would take at the speed of a large product, just now."""
    square, times = jnp.ones((1536, 1536)), []
    for _ in range(3):
        start = time.perf_counter()
        (square @ square).block_until_ready()
        times.append(time.perf_counter() - start)
    return flops() * min(times) / (2 * len(square) ** 3)


ALL = [tiny, mlp, cnn, resnet, depthwise, transformer, lstm, lengths, pinn, embedding, decode]

if __name__ == "__main__":
    serve(lambda name: {build.__name__: build for build in ALL}[name](), seconds_at_peak=seconds_at_peak)
