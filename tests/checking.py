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
    with Session(graphlift_options=Options(compile_all=True, **options)) as session:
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


def check_op(
    function, reference, *inputs, gradient=True, static=True, batch=None, fed_shape=False, tolerance=1e-5
):
    """Check `function(*tensors)` against `reference(*arrays)`, or against `reference` if that is a value.

    Several results are a tuple. Checks the value (compiled and interpreted), the static shape, feeding
    through shapeless placeholders, the gradient for each floating-point input against finite differences,
    and `jax.export` with a symbolic batch size. A graph with host ops or strings is not exported, and one
    with an op that is defined as not `exportable` is exported with fixed sizes.

    Args:
        gradient: False if there is none, or the positions of the inputs to differentiate.
        static: False if the static shape is only compatible with the result's, and not equal to it.
            "ranked" if `function` needs to know the rank of its inputs, "shaped" if all of their shapes.
        batch: The positions of the inputs whose first axis is the batch; by default all whose first axis
            is as long as the first input's. Empty if the op has no batch axis.
        fed_shape: The value of an input decides a shape, so the export must be refused for that reason.
    """
    inputs = list(map(_as_array, inputs))
    want = reference(*inputs) if callable(reference) else reference
    slots, outputs = _build(function, inputs, [x.shape for x in inputs])
    with outputs[0].graph.as_default():
        got = run(outputs, dict(zip(slots, inputs)))
    assert_same(got, want, tolerance)
    for tensor, value in zip(outputs, got):
        assert tensor.dtype.base_dtype == tf.as_dtype(np.asarray(value).dtype)
        assert tensor.shape == np.shape(value) if static else tensor.shape.is_compatible_with(np.shape(value))

    vague = {"shaped": lambda x: x.shape, "ranked": lambda x: [None] * x.ndim}.get(static, lambda x: None)
    slots, outputs = _build(function, inputs, map(vague, inputs))
    with outputs[0].graph.as_default():
        assert_same(run(outputs, dict(zip(slots, inputs)), interpret=True), want, tolerance)
    assert all(tensor.shape.is_compatible_with(np.shape(value)) for tensor, value in zip(outputs, got))

    chosen = [i for i, x in enumerate(inputs) if x.dtype.kind in "fc"] if gradient is True else gradient or []
    if chosen:
        check_gradient(function, inputs, chosen)
    _check_export(function, inputs, batch, fed_shape, want, tolerance)


def _as_array(value):
    array = np.asarray(value)
    return np.asarray(value, object) if array.dtype.kind == "S" else array


def _build(function, inputs, shapes):
    """The placeholders and the flat results of `function`, in a new graph."""
    with tf.Graph().as_default():
        slots = [tf.placeholder(x.dtype, shape) for x, shape in zip(inputs, shapes)]
        return slots, nest.flatten(function(*slots))


def build_batched(function, inputs, batch=None):
    """The placeholders and the results of `function`, where the batch size is unknown."""
    inputs = list(map(_as_array, inputs))
    if batch is None:
        batch = [i for i, x in enumerate(inputs) if inputs[0].ndim and x.shape[:1] == inputs[0].shape[:1]]
    shapes = [(None, *x.shape[1:]) if i in batch else x.shape for i, x in enumerate(inputs)]
    return _build(function, inputs, shapes)


def needs_host(op):
    """Whether an op's definition or its dtypes keep it out of every executable."""
    return op.definition.host or (op.type != "Const" and any(y.dtype.on_host for y in op.outputs))


def check_gradient(function, inputs, chosen=None):
    """Compare `tf.gradients` with a central difference along a random direction, in 64 bits if possible."""
    chosen = range(len(inputs)) if chosen is None else chosen
    shapes, step, tolerance = [x.shape for x in inputs], 1e-6, 1e-5
    try:
        wide = [x.astype(np.result_type(x, np.float64)) if x.dtype.kind in "fc" else x for x in inputs]
        (slots, outputs), inputs = _build(function, wide, shapes), wide
    except (TypeError, ValueError):  # The op takes no float64.
        (slots, outputs), step, tolerance = _build(function, inputs, shapes), 1e-2, 2e-2
    outputs = [y for y in outputs if y.dtype.is_inexact]
    if not outputs:
        return
    with outputs[0].graph.as_default(), tf.Session() as session:
        session.run(tf.global_variables_initializer())
        feeds = dict(zip(slots, inputs))
        sizes = [y.shape.as_list() if y.shape.is_fully_defined() else y.eval(feeds).shape for y in outputs]
        weights = [_noise(size, y.dtype.as_numpy_dtype, i) for i, (size, y) in enumerate(zip(sizes, outputs))]
        gradients = tf.gradients(outputs, [slots[i] for i in chosen], weights)
        assert None not in gradients
        # One executable serves the gradient and both ends of each difference.
        fetches = outputs, [tf.convert_to_tensor(g) for g in gradients]
        for i, found in zip(chosen, session.run(fetches, feeds)[1]):
            assert (found.shape, found.dtype) == (inputs[i].shape, inputs[i].dtype)
            direction = _noise(found.shape, found.dtype, 10 + i)
            moved = (feeds | {slots[i]: inputs[i] + h * direction} for h in (step, -step))
            ends = [session.run(fetches, end)[0] for end in moved]
            slope = sum(np.vdot(w, a - b).real for w, a, b in zip(weights, *ends)) / (2 * step)
            np.testing.assert_allclose(
                np.vdot(found, direction).real, slope, rtol=tolerance, atol=tolerance, equal_nan=False
            )


def _noise(shape, dtype, seed):
    real, imaginary = (floats(*shape, seed=seed + offset) for offset in (100, 200))
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real, dtype)


def _check_export(function, inputs, batch, fed_shape, want, tolerance):
    slots, outputs = build_batched(function, inputs, batch)
    graph = outputs[0].graph
    ops = graph.get_operations()
    if fed_shape:
        with pytest.raises(NotPure, match="depends on the value"):
            pure_function(outputs, slots)
        return
    try:
        pure = pure_function(outputs, slots)
    except NotPure:
        if any(map(needs_host, ops)):
            return
        raise
    with graph.as_default():
        variables = tf.global_variables() + tf.local_variables()
        state = dict(zip((v.op for v in variables), run(variables))) if variables else {}
    (size,) = jax.export.symbolic_shape("batch")
    symbolic = all(op.definition.exportable for op in ops)
    specs = [
        jax.ShapeDtypeStruct([size if n is None else n for n in slot.shape.as_list()], x.dtype)
        if symbolic
        else x
        for slot, x in zip(slots, inputs)
    ]
    with jax.enable_x64():
        exported = jax.export.export(jax.jit(lambda *xs: pure(xs, state).results))(*specs)
        assert_same(exported.call(*inputs), want, tolerance)


def check_case(function, reference, inputs, options=None):
    """`check_op` for one row of a table."""
    check_op(function, reference, *inputs, **(options or {}))


def assert_refused(function, inputs, message):
    """Feed `inputs` past the checks made while building, and expect the run to fail with `message`."""
    slots = [tf.placeholder(tf.convert_to_tensor(x).dtype) for x in inputs]
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(message)):
        run(function(*slots), dict(zip(slots, inputs)))
