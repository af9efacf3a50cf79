"""Translated ops as functions, for programs that call TensorFlow's generated wrappers directly."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.definition import keyword_names
from graphlift.frontend.graph.defining.signature import REQUIRED
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.serialization.foreign import gradient_ops, vision_ops  # noqa: F401 (they register ops)
from graphlift.frontend.serialization.foreign.forms import TRANSLATIONS


def _wrapper(op_type: str) -> Callable[..., Any]:
    """Takes the operands by position, and then the attributes by position or by name."""
    form, translate = TRANSLATIONS[op_type]
    declared = {key: attr for key, attr in form.attrs.items() if all(key != x.type for x in form.operands)}
    wanted = declared if inspect.getfullargspec(translate).varkw else keyword_names(translate)

    def function(*arguments: Any, name: str | None = None, **given: Any) -> Any:
        operands, options = arguments[: len(form.operands)], arguments[len(form.operands) :]
        given |= dict(zip(declared, options))
        attrs = {
            key: attr.read(given[key]) if key in given else attr.default for key, attr in declared.items()
        }
        if len(operands) < len(form.operands) or given.keys() - declared.keys() or REQUIRED in attrs.values():
            raise TypeError(f"The arguments do not fit {form.signature}")
        with name_scope(name, op_type, operands):
            types: dict[Any, DType] = {}
            tensors = []
            for arg, value in zip(form.operands, operands):
                dtype = arg.type if isinstance(arg.type, DType) else types.get(arg.type)
                tensors.append(convert_to_tensor(value, dtype))
                types[arg.type] = tensors[-1].dtype.base_dtype
            return translate(*tensors, **{key: attrs[key] for key in wanted})

    function.__doc__ = f"What a node of the type {op_type} is imported as."
    return function


avg_pool_grad = _wrapper("AvgPoolGrad")
bias_add_grad = _wrapper("BiasAddGrad")
data_format_dim_map = _wrapper("DataFormatDimMap")
data_format_vec_permute = _wrapper("DataFormatVecPermute")
fractional_avg_pool_grad = _wrapper("FractionalAvgPoolGrad")
fractional_max_pool_grad = _wrapper("FractionalMaxPoolGrad")
lrn_grad = _wrapper("LRNGrad")
max_pool_grad = _wrapper("MaxPoolGrad")
max_pool_grad_grad = _wrapper("MaxPoolGradGrad")
max_pool_grad_grad_with_argmax = _wrapper("MaxPoolGradGradWithArgmax")
max_pool_grad_v2 = _wrapper("MaxPoolGradV2")
max_pool_grad_with_argmax = _wrapper("MaxPoolGradWithArgmax")
sparse_segment_mean_grad = _wrapper("SparseSegmentMeanGrad")
sparse_segment_sqrt_n_grad = _wrapper("SparseSegmentSqrtNGrad")
strided_slice_grad = _wrapper("StridedSliceGrad")
