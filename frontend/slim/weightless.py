"""Slim's layers that have no variables, and its two ways to chain a layer."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.defining.shapes import wrap_axis
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.layers import core, pooling
from graphlift.frontend.ops.array.gathering import gather_nd, one_hot
from graphlift.frontend.ops.array.selection import where
from graphlift.frontend.ops.array.shaping import reshape, shape
from graphlift.frontend.ops.math.elementwise import not_equal, sqrt, square
from graphlift.frontend.ops.math.reductions import reduce_max, reduce_sum
from graphlift.frontend.ops.nn import activations
from graphlift.frontend.slim.arg_scope import add_arg_scope
from graphlift.frontend.slim.outputs import collect_named_outputs
from graphlift.frontend.slim.weighted import layer_format
from graphlift.frontend.variables.scope import variable_scope


def _pooling(kind: str, count: int, layer: Any) -> Callable[..., Tensor]:
    axes = "DHW"[-count:]

    def pool(
        inputs: Any,
        kernel_size: Any,
        stride: Any = 2,
        padding: str = "VALID",
        data_format: str = f"N{axes}C",
        outputs_collections: Any = None,
        scope: Any = None,
    ) -> Tensor:
        """The maximum or the mean of each window."""
        layout = layer_format(data_format, f"N{axes}C", f"NC{axes}")
        with name_scope(scope, f"{kind}Pool{count}D", [inputs]) as name:
            y = layer(kernel_size, stride, padding, layout, _scope=name)(convert_to_tensor(inputs))
            return collect_named_outputs(outputs_collections, name, y)

    pool.__name__ = f"{kind.lower()}_pool{count}d"
    return add_arg_scope(pool)


max_pool2d, max_pool3d = _pooling("Max", 2, pooling.MaxPooling2D), _pooling("Max", 3, pooling.MaxPooling3D)
avg_pool2d = _pooling("Avg", 2, pooling.AveragePooling2D)
avg_pool3d = _pooling("Avg", 3, pooling.AveragePooling3D)


@add_arg_scope
def dropout(
    inputs: Any,
    keep_prob: Any = 0.5,
    noise_shape: Any = None,
    is_training: Any = True,
    outputs_collections: Any = None,
    scope: Any = None,
    seed: int | None = None,
) -> Tensor:
    """While training, keeps each entry with probability `keep_prob`, and scales it up."""
    with variable_scope(scope, "Dropout", [inputs]) as own:
        layer = core.Dropout(1 - keep_prob, noise_shape, seed, own.name, _scope=own)
        y = layer(convert_to_tensor(inputs), training=is_training)
        return collect_named_outputs(outputs_collections, own.name, y)


@add_arg_scope
def flatten(inputs: Any, outputs_collections: Any = None, scope: Any = None) -> Tensor:
    """`inputs` as a matrix with one row for each example."""
    with name_scope(scope, "Flatten", [inputs]) as name:
        return collect_named_outputs(outputs_collections, name, core.flatten(convert_to_tensor(inputs)))


@add_arg_scope
def one_hot_encoding(
    labels: Any,
    num_classes: Any,
    on_value: Any = 1.0,
    off_value: Any = 0.0,
    outputs_collections: Any = None,
    scope: Any = None,
) -> Tensor:
    """Each label as a row with `on_value` at its place."""
    with name_scope(scope, "OneHotEncoding", [labels]) as name:
        return collect_named_outputs(
            outputs_collections, name, one_hot(labels, num_classes, on_value, off_value)
        )


@add_arg_scope
def dense_to_sparse(
    tensor: Any, eos_token: Any = 0, outputs_collections: Any = None, scope: Any = None
) -> Any:
    """The entries of `tensor` other than `eos_token`."""
    with variable_scope(scope, "dense_to_sparse", [tensor]) as own:
        x = convert_to_tensor(tensor)
        places = where(not_equal(x, eos_token))
        sparse = SparseTensor(places, gather_nd(x, places), shape(x, out_type="int64"))
        return collect_named_outputs(outputs_collections, own.name, sparse)


@add_arg_scope
def softmax(logits: Any, scope: Any = None) -> Tensor:
    """Probabilities along the last axis. Frozen models name the result, so it stays "Reshape_1"."""
    with variable_scope(scope, "softmax", [logits]):
        x = convert_to_tensor(logits)
        y = reshape(activations.softmax(reshape(x, [-1, x.shape.as_list()[-1] or shape(x)[-1]])), shape(x))
        y.set_shape(x.shape)
        return y


@add_arg_scope
def unit_norm(inputs: Any, dim: int, epsilon: float = 1e-7, scope: Any = None) -> Tensor:
    """`inputs` scaled to length 1 along `dim`."""
    with variable_scope(scope, "UnitNorm", [inputs]):
        return inputs / sqrt(epsilon + reduce_sum(square(inputs), dim, keepdims=True))


@add_arg_scope
def maxout(inputs: Any, num_units: int, axis: int = -1, scope: Any = None) -> Tensor:
    """The maximum within each of `num_units` groups of features.

    As in TensorFlow, the entries are grouped in the order of memory, which suits the last axis only.
    """
    with variable_scope(scope, "MaxOut", [inputs]):
        x = convert_to_tensor(inputs)
        sizes = [shape(x)[i] if size is None else size for i, size in enumerate(x.shape.as_list())]
        features = x.shape.as_list()[axis]
        if features % num_units:
            raise ValueError(f"number of features({features}) is not a multiple of num_units({num_units})")
        sizes[wrap_axis(axis, len(sizes))] = num_units
        return reduce_max(reshape(x, [*sizes, features // num_units]), -1)


def _chain(
    inputs: Any, layer: Any, calls: Sequence[Sequence[Any]], kwargs: dict[str, Any], label: str
) -> Any:
    scope = kwargs.pop("scope", None)
    with variable_scope(scope, label, [inputs]):
        named = layer if hasattr(layer, "__name__") else getattr(layer, "func", None)
        stem = getattr(named, "__name__", label.lower()) if scope is None else scope
        x = convert_to_tensor(inputs)
        for number, args in enumerate(calls, 1):
            x = layer(x, *args, **kwargs, scope=f"{stem}_{number}")
        return x


def repeat(inputs: Any, repetitions: int, layer: Any, *args: Any, **kwargs: Any) -> Any:
    """Applies `layer` several times, with the same arguments, in the scopes SCOPE/SCOPE_1 and so on."""
    return _chain(inputs, layer, [args] * repetitions, kwargs, "Repeat")


def stack(inputs: Any, layer: Any, stack_args: Any, **kwargs: Any) -> Any:
    """Applies `layer` once for each of `stack_args`, in the scopes SCOPE/SCOPE_1 and so on."""
    if not isinstance(stack_args, list | tuple):
        raise ValueError("stack_args need to be a list or tuple")
    calls = [args if isinstance(args, list | tuple) else [args] for args in stack_args]
    return _chain(inputs, layer, calls, kwargs, "Stack")
