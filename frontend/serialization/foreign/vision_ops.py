"""TensorFlow's ops for CTC, fractional pooling and glimpses, and the rarer gradients of window ops."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from graphlift.frontend.gradients.vjp import generic_gradient
from graphlift.frontend.graph.defining.definition import DEFINITIONS
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.array.shaping import reshape, shape, size
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.image.glimpses import extract_glimpse_v2
from graphlift.frontend.ops.math import sequences
from graphlift.frontend.ops.math.reductions import reduce_prod
from graphlift.frontend.ops.math.segments import unsorted_segment_sum
from graphlift.frontend.ops.nn.ctc import loss_and_slope
from graphlift.frontend.ops.nn.fractional import fractional_avg_pool, fractional_max_pool
from graphlift.frontend.ops.sparse.serialization import deserialize_many_sparse
from graphlift.frontend.serialization.foreign.forms import build, translates
from graphlift.frontend.serialization.foreign.gradient_ops import blank, gradient_of, pullback

translates(
    "CTCLoss(inputs: T, labels_indices: int64, labels_values: int32, sequence_length: int32, *, "
    "preprocess_collapse_repeated: bool = False, ctc_merge_repeated: bool = True, "
    "ignore_longer_outputs_than_inputs: bool = False)"
)(lambda *operands, **attrs: loss_and_slope(*operands, **_untyped(attrs)))
translates("DeserializeManySparse(serialized_sparse: string, *, dtype: dtype)")(
    lambda x, *, dtype: deserialize_many_sparse(x, dtype)._components()
)


def _untyped(attrs: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in attrs.items() if name != "T"}


@translates(
    "ExtractGlimpse(input: float32, size: int32, offsets: float32, *, centered: bool = True, "
    "normalized: bool = True, uniform_noise: bool = True, noise: str = 'uniform')"
)
def _glimpse(*operands: Any, centered: bool, normalized: bool, uniform_noise: bool, noise: str) -> Tensor:
    images, size, offsets = operands
    kind = "gaussian" if noise == "uniform" and not uniform_noise else noise
    return extract_glimpse_v2(images, size, offsets, centered, normalized, kind)


def _fractional(kind: str, pool: Callable[..., Any], image: str, stand_in: Callable[..., Tensor]) -> None:
    translates(
        f"Fractional{kind}Pool(value: T, *, pooling_ratio: list[float], pseudo_random: bool = False, "
        "overlapping: bool = False, deterministic: bool = False, seed: int = 0, seed2: int = 0)"
    )(lambda value, **attrs: list(pool(value, **_untyped(attrs))))

    @translates(
        f"Fractional{kind}PoolGrad({image}, grad: T, rows: int64, columns: int64, *, "
        f"overlapping: bool = False)"
    )
    def gradient(*operands: Tensor, overlapping: bool) -> Tensor:
        given, *_, grad, rows, columns = operands
        attrs = {"kind": kind, "overlapping": overlapping}
        return pullback("RegionPool", [stand_in(given, grad), rows, columns], grad, [0], attrs)[0]


_fractional("Max", fractional_max_pool, "x: T, y: T", lambda x, grad: x)
_fractional("Avg", fractional_avg_pool, "sizes: int64", blank)

for _wrt, _side in enumerate(["Input", "Filter"]):
    gradient_of(
        "Dilation2D",
        f"Dilation2DBackprop{_side}(x: T, filter: T, grad: T, *, strides: list[int], rates: list[int], "
        f"padding: str)",
        lambda x, filter, grad: (grad, x, filter),
        _wrt,
    )

_WINDOW = "*, ksize: list[int], strides: list[int], padding: str"


def _at_maxima(forward: str, x: Tensor, grad: Tensor, attrs: dict[str, Any]) -> Any:
    """The entries of `grad` where `x` has its maxima: the transpose of the pool's gradient."""
    pooled = build(forward, x, **{key: attrs[key] for key in attrs if key in DEFINITIONS[forward].attrs})
    backward = pullback(forward, [x], pooled, [0], attrs)[0].op
    return generic_gradient(backward, grad, wanted=[False, True])[1]


translates(f"MaxPoolGradGrad(x: T, y: T, grad: T, {_WINDOW}, data_format: str = 'NHWC')")(
    lambda x, y, grad, **attrs: _at_maxima("MaxPool", x, grad, attrs)
)
translates(f"MaxPool3DGradGrad(x: T, y: T, grad: T, {_WINDOW}, data_format: str = 'NDHWC')")(
    lambda x, y, grad, **attrs: _at_maxima("MaxPool3D", x, grad, attrs)
)


def _flat_places(x: Tensor, argmax: Tensor, include_batch_in_index: bool) -> Tensor:
    """The positions of the maxima in the whole of the flattened batch."""
    if include_batch_in_index:
        return argmax
    sizes = shape(x, out_type=argmax.dtype)
    return argmax + reshape(sequences.range(sizes[0]) * reduce_prod(sizes[1:]), [-1, 1, 1, 1])


_ARGMAX = f"WithArgmax(x: T, grad: T, argmax: Targmax, {_WINDOW}, include_batch_in_index: bool = False)"


@translates("MaxPoolGrad" + _ARGMAX)
def _to_argmax(x: Tensor, grad: Tensor, argmax: Tensor, *, include_batch_in_index: bool) -> Tensor:
    places = _flat_places(x, argmax, include_batch_in_index)
    return reshape(unsorted_segment_sum(grad, places, size(x)), shape(x))


@translates("MaxPoolGradGrad" + _ARGMAX)
def _from_argmax(x: Tensor, grad: Tensor, argmax: Tensor, *, include_batch_in_index: bool) -> Tensor:
    return gather(reshape(grad, [-1]), _flat_places(x, argmax, include_batch_in_index))


def _moves(source: str, target: str) -> list[int]:
    if sorted(source) != sorted(target) or len(set(source)) != 4 or len(source) != 4:
        raise ValueError(f"The formats {source} and {target} must have the same four letters")
    return [target.index(letter) for letter in source]


_FORMATS = "(x: T, *, src_format: str = 'NHWC', dst_format: str = 'NCHW')"
translates("DataFormatDimMap" + _FORMATS)(
    lambda x, *, src_format, dst_format: cast(gather(_moves(src_format, dst_format), x % 4), x.dtype)
)
translates("DataFormatVecPermute" + _FORMATS)(
    lambda x, *, src_format, dst_format: gather(x, _moves(dst_format, src_format))
)
