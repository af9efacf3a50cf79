"""Checks and conversions of the arguments that several distributions take."""

from __future__ import annotations

import inspect
import sys
import zlib
from typing import Any

import ml_dtypes

from graphlift.frontend import dtypes
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops


def gen_new_seed(seed: int | None, salt: str) -> int | None:
    """A seed for a second stream, independent of the first."""
    return None if seed is None else zlib.crc32(f"{seed}{salt}".encode()) & 0x7FFFFFFF


def parent_frame_arguments() -> dict[str, Any]:
    """The named arguments of the calling function, which a constructor passes on as `parameters`."""
    names, _, more, values = inspect.getargvalues(sys._getframe(1))
    return {name: values[name] for name in names if name in values} | (values[more] if more else {})


def _exact_integers(dtype: dtypes.DType) -> tuple[int, int]:
    """The range in which `dtype` holds every integer."""
    if dtype.is_floating:
        most = 2 ** (ml_dtypes.finfo(dtype.numpy).nmant + 1)
        return -most, most
    if not (dtype.is_bool or dtype.is_integer):
        raise TypeError(f"Unrecognized dtype: {dtype.name}")
    return (0, 1) if dtype.is_bool else (int(dtype.min), int(dtype.max))


def assert_integer_form(
    x: TensorLike,
    data: Any = None,
    summarize: int | None = None,
    message: str | None = None,
    int_dtype: Any = None,
    name: str = "assert_integer_form",
) -> Any:
    """An op that fails unless `x` holds whole numbers, which fit `int_dtype` if that is given."""
    with ops.name_scope(name, values=[x]):
        x = ops.tensor(x, name="x")
        if x.dtype.is_integer:
            return ops.no_op()
        whole = ops.cast(ops.cast(x, int_dtype or f"int{8 * x.dtype.size}"), x.dtype)
        return checks.assert_equal(x, whole, data, summarize, message or f"{x} has non-integer components")


def embed_check_nonnegative_integer_form(x: TensorLike, name: str = "check_counts") -> Tensor:
    """`x`, which fails the run unless it holds counts."""
    with ops.name_scope(name, values=[x]):
        x = ops.tensor(x, name="x")
        positive = checks.assert_non_negative(x, message=f"'{x}' must be non-negative.")
        whole = assert_integer_form(x, message=f"'{x}' cannot contain fractional components.")
        return ops.checked(x, [positive, whole])


def embed_check_integer_casting_closed(
    x: TensorLike, target_dtype: Any, assert_nonnegative: bool = True, name: str = "check_casting"
) -> Tensor:
    """`x`, which fails the run if a cast to `target_dtype` would change it."""
    with ops.name_scope(name, values=[x]):
        x = ops.tensor(x, name="x")
        if x.dtype.is_floating and target_dtype.is_floating:
            raise TypeError(
                f"At least one of {x.dtype.name} and {target_dtype.name} must be an integer type."
            )
        (least, most), (own_least, own_most) = _exact_integers(target_dtype), _exact_integers(x.dtype)
        found = []
        if assert_nonnegative and own_least < 0:
            found.append(checks.assert_non_negative(x, message="Elements must be non-negative."))
        if x.dtype.is_floating:
            message = f"Elements must be {target_dtype.name}-equivalent."
            return ops.checked(x, [*found, assert_integer_form(x, message=message, int_dtype=target_dtype)])
        if own_most > most:
            limit = ops.constant(most, x.dtype)
            found.append(checks.assert_less_equal(x, limit, message=f"Elements cannot exceed {most}."))
        if own_least < least and not assert_nonnegative:
            message = f"Elements cannot be smaller than {least}."
            found.append(checks.assert_greater_equal(x, ops.constant(least, x.dtype), message=message))
        return ops.checked(x, found)


def embed_check_categorical_event_shape(categorical_param: TensorLike, name: str = "check_classes") -> Tensor:
    """The parameter, which must have two classes or more, and no more than its dtype can count."""
    with ops.name_scope(name, values=[categorical_param]):
        x = ops.tensor(categorical_param, name="categorical_param")
        if not x.dtype.is_floating:
            raise TypeError(f"Unable to validate size of unrecognized dtype ({x.dtype.name}).")
        if x.shape.rank == 0:
            raise ValueError("A categorical-distribution parameter must have at least 1 dimension.")
        few = "A categorical-distribution parameter must have at least 2 events."
        most = _exact_integers(x.dtype)[1]
        many = f"Number of classes exceeds `dtype` precision, i.e., {x.dtype.name} counts up to {most}."
        classes = x.shape[-1].value
        if classes is None:
            count = ops.shape(x, out_type=dtypes.int64)[-1]
            bounds = [(count >= 2, few), (count <= most, many)]
            return ops.checked(x, [checks.assert_equal(holds, True, message=why) for holds, why in bounds])
        if not 2 <= classes <= most:
            raise ValueError(few if classes < 2 else many)
        return x


def get_logits_and_probs(
    logits: TensorLike = None,
    probs: TensorLike = None,
    multidimensional: bool = False,
    validate_args: bool = False,
    name: str = "get_logits_and_probs",
    dtype: Any = None,
) -> tuple[Tensor, Tensor]:
    """Both forms of a probability, given one. If `multidimensional`, the last axis runs over classes."""
    if (probs is None) == (logits is None):
        raise ValueError("Must pass probs or logits, but not both.")
    with ops.name_scope(name, values=[logits, probs]):
        label = "logits" if probs is None else "probs"
        x = ops.tensor(logits if probs is None else probs, dtype, label)
        if not x.dtype.is_floating:
            raise TypeError(f"{label} must have a floating type.")
        if validate_args and multidimensional:
            x = embed_check_categorical_event_shape(x)
        if probs is None:
            return x, (ops.softmax if multidimensional else ops.sigmoid)(x, name="probs")
        if validate_args:
            one, sign = ops.ones([], x.dtype), checks.assert_non_negative(x)
            if multidimensional:
                total = checks.assert_near(ops.reduce_sum(x, -1), one, message="probs does not sum to 1.")
            else:
                total = checks.assert_less_equal(x, one, message="probs has components greater than 1.")
            x = ops.checked(x, [sign, total])
        return ops.log(x) if multidimensional else ops.log(x) - ops.log1p(-x), x
