"""Slim's ways between feature maps, sequences and coordinates, and contrib's checks of shapes."""

from __future__ import annotations

from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor, is_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.array.joining import stack
from graphlift.frontend.ops.array.ordering import transpose
from graphlift.frontend.ops.array.shaping import ensure_shape, reshape, shape
from graphlift.frontend.ops.basic import identity, stop_gradient
from graphlift.frontend.ops.checks import assert_equal
from graphlift.frontend.ops.control.basics import with_dependencies
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.ops.math.sequences import linspace
from graphlift.frontend.ops.nn import activations, embedding, pooling
from graphlift.frontend.slim.arg_scope import add_arg_scope
from graphlift.frontend.slim.outputs import collect_named_outputs, n_positive_integers
from graphlift.frontend.slim.variables import get_variable_collections, model_variable
from graphlift.frontend.slim.weighted import layer_format
from graphlift.frontend.variables.initializers import Constant
from graphlift.frontend.variables.scope import variable_scope


def _channels_last(inputs: Any, data_format: str) -> tuple[Tensor, list[Any]]:
    x = convert_to_tensor(inputs)
    x = transpose(x, [0, 2, 3, 1]) if layer_format(data_format, "NHWC", "NCHW") == "channels_first" else x
    return x, [shape(x)[axis] if size is None else size for axis, size in enumerate(x.shape.as_list())]


@add_arg_scope
def images_to_sequence(
    inputs: Any, data_format: str = "NHWC", outputs_collections: Any = None, scope: Any = None
) -> Tensor:
    """The rows of images as time-major sequences: [width, batch * height, depth]."""
    with name_scope(scope, "ImagesToSequence", [inputs]) as name:
        x, (_, _, width, depth) = _channels_last(inputs, data_format)
        return collect_named_outputs(
            outputs_collections, name, reshape(transpose(x, [2, 0, 1, 3]), [width, -1, depth])
        )


@add_arg_scope
def sequence_to_images(
    inputs: Any,
    height: int,
    output_data_format: str = "channels_last",
    outputs_collections: Any = None,
    scope: Any = None,
) -> Tensor:
    """The inverse of `images_to_sequence`."""
    with name_scope(scope, "SequenceToImages", [inputs]) as name:
        width, _, depth = inputs.shape.as_list()
        order = [1, 3, 2, 0] if output_data_format == "channels_first" else [1, 2, 0, 3]
        images = transpose(reshape(inputs, [width, -1, height, depth]), order)
        return collect_named_outputs(outputs_collections, name, images)


@add_arg_scope
def spatial_softmax(
    features: Any,
    temperature: Any = None,
    name: str | None = None,
    variables_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
) -> Tensor:
    """Each channel's expected row and column, from -1 to 1, under a softmax with a learned temperature."""
    with variable_scope(name, "spatial_softmax"):
        x, (_, height, width, depth) = _channels_last(features, data_format)
        heat = model_variable(
            "temperature",
            (),
            initializer=Constant(1.0 if temperature is None else temperature),
            collections=get_variable_collections(variables_collections, "temperature"),
            trainable=trainable,
        )
        weights = reshape(activations.softmax(reshape(x, [-1, height * width, depth]) / heat, 1), shape(x))
        places = linspace(-1.0, 1.0, height)[:, None, None], linspace(-1.0, 1.0, width)[:, None]
        return reshape(stack([reduce_sum(weights * place, [1, 2]) for place in places], -1), [-1, 2 * depth])


@add_arg_scope
def pool(
    inputs: Any,
    kernel_size: Any,
    pooling_type: str,
    padding: str = "VALID",
    data_format: str | None = None,
    dilation_rate: Any = 1,
    stride: Any = 1,
    outputs_collections: Any = None,
    scope: Any = None,
) -> Tensor:
    """`nn.pool`, in which one number stands for all spatial axes."""
    with name_scope(scope, f"{pooling_type.lower()}_pool", [inputs]) as name:
        x = convert_to_tensor(inputs)
        window, rates, strides = (
            n_positive_integers(len(x.shape) - 2, n) for n in (kernel_size, dilation_rate, stride)
        )
        y = pooling.pool(x, window, pooling_type, padding, rates, strides, data_format=data_format)
        return collect_named_outputs(outputs_collections, name, y)


def scale_gradient(inputs: Any, gradient_multiplier: Any) -> Tensor:
    """`inputs`, through which gradients pass multiplied."""
    fixed = stop_gradient(inputs)
    return fixed + (inputs - fixed) * stop_gradient(convert_to_tensor(gradient_multiplier, fixed.dtype))


def embedding_lookup_unique(
    params: Any, ids: Any, partition_strategy: str = "mod", name: str | None = None
) -> Tensor:
    """`embedding_lookup`. Fetching each row only once would change nothing but the traffic between hosts."""
    return embedding.embedding_lookup(params, ids, partition_strategy, name)


def with_shape(expected_shape: Any, tensor: Any) -> Tensor:
    """`tensor`, checked now or when it runs to have this shape."""
    if not is_tensor(expected_shape):
        return ensure_shape(tensor, expected_shape)
    check = assert_equal(expected_shape, shape(tensor), message=f"Wrong shape for {tensor.name}")
    ranks = assert_equal(shape(expected_shape), shape(shape(tensor)), message=f"Wrong rank for {tensor.name}")
    return with_dependencies([ranks, check], identity(tensor))


def with_same_shape(expected_tensor: Any, tensor: Any) -> Tensor:
    """`tensor`, checked to have the shape of another."""
    known = expected_tensor.shape
    return with_shape(known if known.is_fully_defined() else shape(expected_tensor), tensor)
