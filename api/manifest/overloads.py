"""The public functions that also take a RaggedTensor or a LinearOperator.

The ops know nothing of either. The public name of each function listed here is a thin wrapper, which looks
for an argument whose class names one of these libraries in `_overloads`.
"""

import functools
import importlib
import inspect
from collections.abc import Callable
from typing import Any

#: For each library, the handlers in its module `overloads`, and the implemented names that each serves.
_TABLE = {
    "ragged": {
        "each_value": """
            abs acos acosh add_n angle as_string asin asinh atan atanh cast ceil check_numerics
            clip_by_value conj cos cosh decode_base64 decode_compressed digamma encode_base64 erf erfc exp
            expm1 floor imag invert is_finite is_inf is_nan lgamma log log1p log_sigmoid logical_not
            negative ones_like real reciprocal regex_full_match regex_replace rint round rsqrt
            saturate_cast sign sin sinh sqrt square string_join string_length string_strip
            string_to_hash_bucket string_to_hash_bucket_fast string_to_hash_bucket_strong string_to_number
            substr tan unicode_script zeros_like""",
        "broadcast": """
            add atan2 bitwise_and bitwise_or bitwise_xor complex div div_no_nan divide equal floordiv
            floormod greater greater_equal left_shift less less_equal logical_and logical_or logical_xor
            maximum minimum multiply not_equal pow realdiv right_shift squared_difference subtract truediv
            truncatediv truncatemod""",
        "counterpart": """
            batch_gather concat expand_dims gather gather_nd rank reduce_all reduce_any reduce_join
            reduce_max reduce_mean reduce_min reduce_prod reduce_sum size squeeze stack tile
            unsorted_segment_max unsorted_segment_mean unsorted_segment_min unsorted_segment_prod
            unsorted_segment_sqrt_n unsorted_segment_sum where""",
        "one_hot": "one_hot",
        "dynamic_partition": "dynamic_partition",
    },
    "linear_operators": {
        "method": """
            adjoint cholesky logdet matmul matrix_determinant matrix_diag_part matrix_inverse matrix_solve
            trace""",
    },
}
_HANDLERS = {
    name: (library, handler)
    for library, handlers in _TABLE.items()
    for handler, names in handlers.items()
    for name in names.split()
}
_WRAPPERS: dict[Callable[..., Any], Callable[..., Any]] = {}


def _wrap(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    library, handler = _HANDLERS[name]

    @functools.wraps(function)
    def public(*args: Any, **kwargs: Any) -> Any:
        for value in (*args, *kwargs.values()):
            for kind in set(map(type, value)) if type(value) in (list, tuple) else (type(value),):
                if getattr(kind, "_overloads", None) == library:
                    module = importlib.import_module(f"graphlift.frontend.{library}.overloads")
                    given = inspect.signature(function).bind(*args, **kwargs).arguments
                    return getattr(module, handler)(name, function, given)
        return function(*args, **kwargs)

    return public


def overloaded(module: str, name: str, value: Any) -> Any:
    """What the public name of `value`, which `module` implements as `name`, stands for."""
    if name not in _HANDLERS or not module.startswith("graphlift.frontend.ops."):
        return value
    return _WRAPPERS.setdefault(value, _wrap(name, value))
