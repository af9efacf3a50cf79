"""Serving input receivers: the placeholders that a served model is fed, and the features made from them."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple, Self

from graphlift.frontend import dtypes
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.basic import placeholder
from graphlift.frontend.ops.parsing.examples import parse_example

SINGLE_FEATURE_DEFAULT_NAME = "feature"
SINGLE_RECEIVER_DEFAULT_NAME = "input"


class _Receiver(NamedTuple):
    features: Any
    receiver_tensors: Any
    receiver_tensors_alternatives: Any


def _check_tensor(value: Any, label: str) -> None:
    if not isinstance(value, Tensor | SparseTensor):
        raise ValueError(f"{label} must be a Tensor or SparseTensor.")


def _by_name(tensors: Any, field: str) -> dict[Any, Any]:
    """The features or the receiver tensors as a dictionary; a bare tensor gets the default name."""
    is_feature = field == "feature"
    if tensors is None:
        raise ValueError(f"{field}s must be defined.")
    if not isinstance(tensors, dict):
        tensors = {SINGLE_FEATURE_DEFAULT_NAME if is_feature else SINGLE_RECEIVER_DEFAULT_NAME: tensors}
    for key, value in tensors.items():
        if not isinstance(key, str | int if is_feature else str):
            raise ValueError(f"{field} keys must be strings{' or ints' * is_feature}: {key}.")
        _check_tensor(value, f"{field} {key}")
    return tensors


def _receivers(main: Any, alternatives: Any) -> tuple[dict[str, Any], dict[str, Any] | None]:
    if alternatives is not None:
        if not isinstance(alternatives, dict):
            raise ValueError(f"receiver_tensors_alternatives must be a dict: {alternatives}.")
        alternatives = {name: _by_name(group, "receiver_tensor") for name, group in alternatives.items()}
    return _by_name(main, "receiver_tensor"), alternatives


class ServingInputReceiver(_Receiver):
    """A dictionary of features, the tensors to feed for them, and other named groups that could be fed."""

    def __new__(cls, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None) -> Self:
        return super().__new__(
            cls, _by_name(features, "feature"), *_receivers(receiver_tensors, receiver_tensors_alternatives)
        )


class TensorServingInputReceiver(_Receiver):
    """A receiver for a model whose features are one bare tensor."""

    def __new__(cls, features: Any, receiver_tensors: Any, receiver_tensors_alternatives: Any = None) -> Self:
        if features is None:
            raise ValueError("features must be defined.")
        _check_tensor(features, "feature")
        return super().__new__(cls, features, *_receivers(receiver_tensors, receiver_tensors_alternatives))


def build_parsing_serving_input_receiver_fn(
    feature_spec: Mapping[str, Any], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """A serving input function that parses a batch of serialized Examples."""

    def receive() -> ServingInputReceiver:
        examples = placeholder(dtypes.string, [default_batch_size], "input_example_tensor")
        return ServingInputReceiver(parse_example(examples, feature_spec), {"examples": examples})

    return receive


def build_raw_serving_input_receiver_fn(
    features: Mapping[str, Tensor], default_batch_size: int | None = None
) -> Callable[[], ServingInputReceiver]:
    """A serving input function that is fed tensors like `features`, but for their first size."""

    def like(tensor: Tensor) -> Tensor:
        shape = None if tensor.shape.ndims is None else [default_batch_size, *tensor.shape.as_list()[1:]]
        return placeholder(tensor.dtype.base_dtype, shape, tensor.op.name)

    def receive() -> ServingInputReceiver:
        fed = {key: like(tensor) for key, tensor in features.items()}
        return ServingInputReceiver(dict(fed), fed)

    return receive
