"""`check_op`, which tests an op in every way at once, and small makers of inputs."""

import re

import jax
import numpy as np
import pytest

import graphlift.v1 as tf
from graphlift.frontend import nest
from graphlift.lowering.options import Options
from graphlift.lowering.pure import NotPure, pure_function
from graphlift.runtime.session import Session


def floats(*shape, low=-1.0, high=1.0, dtype=np.float32, seed=0):
    """Reproducible values, which differ between shapes and seeds."""
    return np.random.default_rng([seed, *shape]).uniform(low, high, shape).astype(dtype)


def ints(high, *shape, dtype=np.int32, seed=0):
    return np.random.default_rng([seed, *shape]).integers(0, high, shape).astype(dtype)


def run(fetches, feed_dict=None, **options):
    """The fetches, in a new session whose variables are initialized."""
    with Session(graphlift_options=Options(**options)) as session:
        session.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        return session.run(fetches, feed_dict)


def assert_same(got, want, tolerance=1e-5):
    got, want = nest.flatten(got), nest.flatten(want) if isinstance(want, tuple | dict) else [want]
    assert len(got) == len(want)
    for g, w in zip(got, want):
        g, w = (np.asarray(x, object if isinstance(x, bytes) else None) for x in (g, w))
        assert g.shape == w.shape
        if g.dtype.kind in "fcV":
            np.testing.assert_allclose(g.astype(complex), w.astype(complex), rtol=tolerance, atol=tolerance)
        else:
            np.testing.assert_array_equal(g, w.astype(object) if g.dtype == object else w)


def check_op(function, reference, *inputs, gradient=True, static=True, batch=None, tolerance=1e-5):
    """Check `function(*tensors)` against `reference(*arrays)`, or against `reference` if that is a value.

    Several results are a tuple. Checks the value (compiled and interpreted), the static shape, feeding
    through shapeless placeholders, the gradient for each floating-point input against finite differences,
    and `jax.export` with a symbolic batch size.

    Args:
        gradient: False if there is none, or the positions of the inputs to differentiate.
        static: False if the static shape is only compatible with the result's, and not equal to it.
            "ranked" if `function` needs to know the rank of its inputs, "shaped" if all of their shapes.
        batch: The positions of the inputs whose first axis is the batch; by default all whose first axis
            is as long as the first input's. Empty if the op has no batch axis.
    """
    inputs = [np.asarray(x) for x in inputs]
    want = reference(*inputs) if callable(reference) else reference
    with tf.Graph().as_default():
        slots = [tf.placeholder(x.dtype, x.shape) for x in inputs]
        outputs = nest.flatten(function(*slots))
        feeds = dict(zip(slots, inputs))
        got = run(outputs, feeds)
        assert_same(got, want, tolerance)
        for tensor, value in zip(outputs, got):
            assert tensor.dtype.base_dtype == tf.as_dtype(np.asarray(value).dtype)
            assert (
                tensor.shape == np.shape(value)
                if static
                else tensor.shape.is_compatible_with(np.shape(value))
            )

        vague = {"shaped": lambda x: x.shape, "ranked": lambda x: [None] * x.ndim}.get(static, lambda x: None)
        slots = [tf.placeholder(x.dtype, vague(x)) for x in inputs]
        outputs = nest.flatten(function(*slots))
        assert_same(run(outputs, dict(zip(slots, inputs)), interpret=True), want, tolerance)
        assert all(tensor.shape.is_compatible_with(np.shape(value)) for tensor, value in zip(outputs, got))

    chosen = [i for i, x in enumerate(inputs) if x.dtype.kind in "fc"] if gradient is True else gradient or []
    if chosen:
        check_gradient(function, inputs, chosen)
    if batch is None:
        batch = [i for i, x in enumerate(inputs) if inputs[0].ndim and x.shape[:1] == inputs[0].shape[:1]]
    _check_export(function, inputs, batch, want, tolerance)


def check_gradient(function, inputs, chosen=None):
    """Compare `tf.gradients` with a central difference along a random direction, in 64 bits if possible."""
    chosen = range(len(inputs)) if chosen is None else chosen
    wide = [x.astype(np.result_type(x, np.float64)) if x.dtype.kind in "fc" else x for x in inputs]
    try:
        _compare_slopes(function, wide, chosen, step=1e-6, tolerance=1e-5)
    except TypeError:  # The op takes no float64.
        _compare_slopes(function, inputs, chosen, step=1e-2, tolerance=2e-2)


def _noise(like, seed):
    real = floats(*like.shape, seed=seed + 100)
    return (real + 1j * floats(*like.shape, seed=seed + 200) if like.dtype.kind == "c" else real).astype(
        like.dtype
    )


def _compare_slopes(function, inputs, chosen, step, tolerance):
    with tf.Graph().as_default(), tf.Session() as session:
        slots = [tf.placeholder(x.dtype, x.shape) for x in inputs]
        outputs = [y for y in nest.flatten(function(*slots)) if y.dtype.is_floating or y.dtype.is_complex]
        if not outputs:
            return
        session.run(tf.global_variables_initializer())
        feeds = dict(zip(slots, inputs))
        weights = [_noise(np.asarray(y), i) for i, y in enumerate(session.run(outputs, feeds))]
        gradients = tf.gradients(outputs, [slots[i] for i in chosen], weights)
        assert None not in gradients
        for i, found in zip(chosen, session.run([tf.convert_to_tensor(g) for g in gradients], feeds)):
            assert (found.shape, found.dtype) == (inputs[i].shape, inputs[i].dtype)
            direction = _noise(inputs[i], 10 + i)
            ends = [
                session.run(outputs, feeds | {slots[i]: inputs[i] + h * direction}) for h in (step, -step)
            ]
            slope = sum(np.vdot(w, a - b).real for w, a, b in zip(weights, *ends)) / (2 * step)
            np.testing.assert_allclose(np.vdot(found, direction).real, slope, rtol=tolerance, atol=tolerance)


def _check_export(function, inputs, batch, want, tolerance):
    with tf.Graph().as_default() as graph:
        slots = [
            tf.placeholder(x.dtype, (None, *x.shape[1:]) if i in batch else x.shape)
            for i, x in enumerate(inputs)
        ]
        outputs = nest.flatten(function(*slots))
    definitions = [op.definition for op in graph.get_operations()]
    if any(not d.exportable or d.host or d.type in ("VariableV2", "VarHandleOp") for d in definitions):
        return
    try:
        pure = pure_function(outputs, slots)
    except NotPure:  # Strings, or a shape that depends on a fed value.
        return
    (size,) = jax.export.symbolic_shape("batch")
    specs = [
        jax.ShapeDtypeStruct((size, *x.shape[1:]) if i in batch else x.shape, x.dtype)
        for i, x in enumerate(inputs)
    ]
    with jax.enable_x64():
        exported = jax.export.export(jax.jit(lambda *xs: pure(xs).results))(*specs)
        assert_same(exported.call(*inputs), want, tolerance)


def check_case(function, reference, inputs, options=None):
    """`check_op` for one row of a table."""
    check_op(function, reference, *inputs, **(options or {}))


def assert_refused(function, inputs, message):
    """Feed `inputs` past the checks made while building, and expect the run to fail with `message`."""
    slots = [tf.placeholder(tf.convert_to_tensor(x).dtype) for x in inputs]
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(message)):
        run(function(*slots), dict(zip(slots, inputs)))
