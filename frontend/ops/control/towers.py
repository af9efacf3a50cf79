"""`contrib.nccl`: combines the tensors of towers. They are ordinary ops, so XLA moves the data."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable, Sequence

from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import device
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.math.elementwise import maximum, minimum


def _check(tensors: Sequence[Tensor]) -> None:
    if not tensors:
        raise ValueError("Must pass >0 tensors to reduce operations")
    for tensor in tensors:
        if not tensor.device:
            raise ValueError(
                f"Device assignment required for nccl collective ops, but '{tensor.name}' has none"
            )
        tensor.shape.assert_is_compatible_with(tensors[0].shape)


def _copy(tensor: Tensor, where: str) -> Tensor:
    with device(where):
        return identity(tensor)


def _all_reduce(combine: Callable[..., Tensor], word: str) -> Callable[[Sequence[Tensor]], list[Tensor]]:
    def all_reduce(tensors: Sequence[Tensor]) -> list[Tensor]:
        _check(tensors)
        with device(tensors[0].device):
            result = functools.reduce(combine, tensors)
        return [_copy(result, tensor.device) for tensor in tensors]

    all_reduce.__doc__ = f"The elementwise {word} of `tensors`, once on the device of each."
    return all_reduce


all_sum = _all_reduce(operator.add, "sum")
all_prod = _all_reduce(operator.mul, "product")
all_min = _all_reduce(minimum, "minimum")
all_max = _all_reduce(maximum, "maximum")


def reduce_sum(tensors: Sequence[Tensor]) -> Tensor:
    """The sum of `tensors`, on the current device."""
    _check(tensors)
    return identity(functools.reduce(operator.add, tensors))


def broadcast(tensor: Tensor) -> Tensor:
    """`tensor`, for use on any device."""
    _check([tensor])
    return _copy(tensor, tensor.device)
