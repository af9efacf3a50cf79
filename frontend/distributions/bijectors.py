"""The usual bijectors."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.distributions.bijector import Bijector
from graphlift.frontend.distributions.special import softplus_inverse
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.linear_operators import combined, matrices
from graphlift.frontend.linear_operators.base import LinearOperator
from graphlift.frontend.ops import checks
from graphlift.frontend.ops import primitives as ops

__all__ = [
    "Affine",
    "AffineLinearOperator",
    "AffineScalar",
    "Chain",
    "Exp",
    "Identity",
    "Inline",
    "Invert",
    "Permute",
    "Sigmoid",
    "Softplus",
]


class _Elementwise(Bijector):
    def __init__(self, validate_args: bool = False, name: str | None = None) -> None:
        super().__init__(validate_args=validate_args, forward_min_event_ndims=0, name=name)

    def _positive(self, y: Tensor) -> Tensor:
        return ops.checked(
            y,
            [checks.assert_positive(y, message="The argument must be positive.")]
            if self.validate_args
            else [],
        )


class Identity(Bijector):
    """y = x."""

    def __init__(self, validate_args: bool = False, name: str = "identity") -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=0, name=name)

    _forward = _inverse = staticmethod(lambda x: x)
    _forward_log_det_jacobian = _inverse_log_det_jacobian = staticmethod(lambda x: 0)


class Exp(_Elementwise):
    """y = exp(x)."""

    _forward, _forward_log_det_jacobian = staticmethod(ops.exp), staticmethod(ops.identity)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.log(self._positive(y))


class Sigmoid(_Elementwise):
    """y = 1 / (1 + exp(-x))."""

    _forward = staticmethod(ops.sigmoid)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.log(y) - ops.log1p(-y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -ops.softplus(-x) - ops.softplus(x)


class Softplus(_Elementwise):
    """y = c softplus(x / c), where c is `hinge_softness`."""

    def __init__(
        self, hinge_softness: TensorLike = None, validate_args: bool = False, name: str = "softplus"
    ) -> None:
        super().__init__(validate_args, name)
        self.hinge_softness = _non_zero(hinge_softness, validate_args)
        self._softness: Any = 1 if hinge_softness is None else self.hinge_softness

    def _forward(self, x: Tensor) -> Tensor:
        return ops.softplus(x / self._softness) * self._softness

    def _inverse(self, y: Tensor) -> Tensor:
        return softplus_inverse(y / self._softness) * self._softness

    def _forward_log_det_jacobian(self, x: Tensor) -> Tensor:
        return -ops.softplus(-x / self._softness)


def _optional(x: TensorLike) -> Any:
    return None if x is None else ops.tensor(x)


def _non_zero(x: TensorLike, validate_args: bool) -> Any:
    if x is None or not validate_args:
        return _optional(x)
    return ops.checked(
        ops.tensor(x), [checks.assert_positive(ops.abs(x), message="The scale must be non-zero.")]
    )


class AffineScalar(Bijector):
    """y = scale * x + shift, entry by entry."""

    def __init__(
        self,
        shift: TensorLike = None,
        scale: TensorLike = None,
        validate_args: bool = False,
        name: str = "affine_scalar",
    ) -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=0, name=name)
        self.shift, self.scale = _optional(shift), _non_zero(scale, validate_args)

    def _forward(self, x: Tensor) -> Tensor:
        x = x if self.scale is None else x * self.scale
        return x if self.shift is None else x + self.shift

    def _inverse(self, y: Tensor) -> Tensor:
        y = y if self.shift is None else y - self.shift
        return y if self.scale is None else y / self.scale

    def _forward_log_det_jacobian(self, x: Tensor) -> Any:
        return 0 if self.scale is None else ops.log(ops.abs(self.scale))


class AffineLinearOperator(Bijector):
    """y = scale @ x + shift, for vectors x and a LinearOperator `scale`."""

    def __init__(
        self,
        shift: TensorLike = None,
        scale: Any = None,
        validate_args: bool = False,
        name: str = "affine_linear_operator",
    ) -> None:
        if not isinstance(scale, LinearOperator | None):
            raise TypeError("scale is not an instance of tf.linalg.LinearOperator")
        if validate_args and scale is not None and not scale.is_non_singular:
            raise ValueError("Scale matrix must be non-singular.")
        super().__init__(None, True, validate_args, forward_min_event_ndims=1, name=name)
        self.shift, self.scale = _optional(shift), scale

    def _scaled(self, x: Tensor, apply: Callable[[Any], Tensor], absent: Any) -> Any:
        if self.scale is None:
            return absent
        return ops.checked(
            apply(self.scale), [self.scale.assert_non_singular()] if self.validate_args else []
        )

    def _forward(self, x: Tensor) -> Tensor:
        y = self._scaled(x, lambda scale: scale.matvec(x), x)
        return y if self.shift is None else y + self.shift

    def _inverse(self, y: Tensor) -> Tensor:
        y = y if self.shift is None else y - self.shift
        return self._scaled(y, lambda scale: scale.solvevec(y), y)

    def _forward_log_det_jacobian(self, x: Tensor) -> Any:
        return self._scaled(x, lambda scale: scale.log_abs_determinant(), 0)


def scale_operator(size: Any, multiplier: Any, diag: Any, tril: Any, factor: Any, factor_diag: Any) -> Any:
    """The sum of those given: a multiple of the identity, a diagonal, a triangle and a low-rank update."""
    terms = [ops.tensor(diag)] if diag is not None else []
    terms += [ops.tensor(multiplier)[..., None]] if multiplier is not None else []
    scale: LinearOperator
    if tril is not None:
        tril = ops.tensor(tril)
        tril = sum((ops.matrix_diag(term * ops.ones_like(tril[..., 0])) for term in terms), tril)
        scale = matrices.LinearOperatorLowerTriangular(tril, True)
    elif diag is not None:
        scale = matrices.LinearOperatorDiag(functools.reduce(operator.add, terms), True)
    else:
        size = size if factor is None else ops.shape(factor)[-2]
        scale = matrices.LinearOperatorScaledIdentity(size, multiplier, True)
    if factor is None:
        return scale
    return combined.LinearOperatorLowRankUpdate(scale, factor, factor_diag, is_non_singular=True)


class Affine(AffineLinearOperator):
    """y = scale @ x + shift, where `scale` is the sum of the terms given, or else the identity."""

    def __init__(
        self,
        shift: TensorLike = None,
        scale_identity_multiplier: TensorLike = None,
        scale_diag: TensorLike = None,
        scale_tril: TensorLike = None,
        scale_perturb_factor: TensorLike = None,
        scale_perturb_diag: TensorLike = None,
        validate_args: bool = False,
        name: str = "affine",
    ) -> None:
        if scale_perturb_diag is not None and scale_perturb_factor is None:
            raise ValueError("When scale_perturb_diag is specified, scale_perturb_factor must be specified.")
        super().__init__(shift, None, validate_args, name)
        multiplier, factor = _optional(scale_identity_multiplier), _optional(scale_perturb_factor)
        if scale_diag is None and scale_tril is None:
            if factor is None:
                self.scale = multiplier
                return
            multiplier = ops.ones([], factor.dtype) if multiplier is None else multiplier
        self.scale = scale_operator(None, multiplier, scale_diag, scale_tril, factor, scale_perturb_diag)

    def _scaled(self, x: Tensor, apply: Callable[[Any], Tensor], absent: Any) -> Any:
        if isinstance(self.scale, Tensor):  # Only x tells the size of a multiple of the identity.
            multiplier = _non_zero(self.scale, self.validate_args)
            return apply(matrices.LinearOperatorScaledIdentity(ops.shape(x)[-1], multiplier))
        return super()._scaled(x, apply, absent)


class Inline(Bijector):
    """A bijector made of the functions given."""

    def __init__(
        self,
        forward_fn: Any = None,
        inverse_fn: Any = None,
        inverse_log_det_jacobian_fn: Any = None,
        forward_log_det_jacobian_fn: Any = None,
        forward_event_shape_fn: Any = None,
        forward_event_shape_tensor_fn: Any = None,
        inverse_event_shape_fn: Any = None,
        inverse_event_shape_tensor_fn: Any = None,
        is_constant_jacobian: bool = False,
        validate_args: bool = False,
        forward_min_event_ndims: int | None = None,
        inverse_min_event_ndims: int | None = None,
        name: str = "inline",
    ) -> None:
        hooks = {f"_{key[:-3]}": fn for key, fn in locals().items() if key.endswith("_fn") and fn is not None}
        ranks = forward_min_event_ndims, inverse_min_event_ndims
        super().__init__(None, is_constant_jacobian, validate_args, None, *ranks, name)
        vars(self).update(hooks)


_SHAPE_MAPS = ("{}", "{}_event_shape", "{}_event_shape_tensor")


class Invert(Bijector):
    """`bijector`, the other way round."""

    def __init__(self, bijector: Bijector, validate_args: bool = False, name: str | None = None) -> None:
        self.bijector = b = bijector
        ranks = b.inverse_min_event_ndims, b.forward_min_event_ndims
        super().__init__(
            b.graph_parents,
            b.is_constant_jacobian,
            validate_args,
            b.dtype,
            *ranks,
            name or f"invert_{b.name}",
        )
        for way, back, rank in ("forward", "inverse", ranks[0]), ("inverse", "forward", ranks[1]):
            vars(self).update({"_" + m.format(way): getattr(b, m.format(back)) for m in _SHAPE_MAPS})
            volume = functools.partial(getattr(b, f"{back}_log_det_jacobian"), event_ndims=rank)
            setattr(self, f"_{way}_log_det_jacobian", volume)


class Chain(Bijector):
    """`bijectors` composed: the last is applied first."""

    def __init__(
        self,
        bijectors: Sequence[Bijector] | None = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        self.bijectors = parts = list(bijectors or ())
        least = growth = 0
        for part in reversed(parts):
            least = max(least, part.forward_min_event_ndims - growth)
            growth += part.inverse_min_event_ndims - part.forward_min_event_ndims
        name = name or ("_of_".join(["chain", *(part.name for part in parts)]) if parts else "identity")
        constant = all(part.is_constant_jacobian for part in parts)
        super().__init__(None, constant, validate_args, None, least, least + growth, name)
        for way, ordered in ("forward", parts[::-1]), ("inverse", parts):
            for method in (pattern.format(way) for pattern in _SHAPE_MAPS):
                setattr(
                    self,
                    f"_{method}",
                    functools.partial(functools.reduce, lambda x, b, m=method: getattr(b, m)(x), ordered),
                )
            setattr(self, f"_{way}_log_det_jacobian", functools.partial(self._summed, way, ordered))

    def _summed(self, way: str, parts: list[Bijector], x: Tensor) -> Any:
        total, rank = 0, getattr(self, f"{way}_min_event_ndims")
        for index, part in enumerate(parts):
            total += getattr(part, f"{way}_log_det_jacobian")(x, rank)
            x = getattr(part, way)(x) if index + 1 < len(parts) else x
            growth = part.inverse_min_event_ndims - part.forward_min_event_ndims
            rank += growth if way == "forward" else -growth
        return total


class Permute(Bijector):
    """Reorders the last axis."""

    def __init__(self, permutation: TensorLike, validate_args: bool = False, name: str | None = None) -> None:
        super().__init__(None, True, validate_args, forward_min_event_ndims=1, name=name)
        self.permutation = order = ops.tensor(permutation, name="permutation")
        checks.assert_integer(order)
        known, message = (
            ops.constant_value(order),
            "Permutation over `d` must contain exactly one of each of 0..d-1.",
        )
        if known is not None and sorted(known) != list(range(known.size)):
            raise ValueError(message)
        if validate_args:
            ordered = ops.cast(ops.gather(order, ops.argsort(order)), dtypes.int32)
            self.permutation = ops.checked(
                order, [checks.assert_equal(ordered, ops.range(ops.size(order)), message=message)]
            )

    def _forward(self, x: Tensor) -> Tensor:
        return ops.gather(x, self.permutation, axis=-1)

    def _inverse(self, y: Tensor) -> Tensor:
        return ops.gather(y, ops.argsort(self.permutation), axis=-1)

    _forward_log_det_jacobian = _inverse_log_det_jacobian = staticmethod(lambda x: 0)
