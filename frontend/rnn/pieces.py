"""Small networks that several cells and decoders contain, with variables from the current scope."""

from __future__ import annotations

from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import expand_dims, reshape
from graphlift.frontend.ops.math.elementwise import tanh
from graphlift.frontend.ops.math.matmul import matmul, tensordot
from graphlift.frontend.ops.math.reductions import reduce_sum
from graphlift.frontend.ops.nn.activations import bias_add, softmax
from graphlift.frontend.ops.nn.normalization import batch_normalization, moments
from graphlift.frontend.rnn.base import input_depth
from graphlift.frontend.variables.initializers import Constant, Zeros
from graphlift.frontend.variables.scope import get_variable, get_variable_scope, variable_scope


def side_by_side(parts: Any) -> Tensor:
    """The matrices of a nest, joined along their second axis."""
    flat = nest.flatten(parts)
    return flat[0] if len(flat) == 1 else concat(flat, 1)


def affine(parts: Any, kernel: Any, bias: Any = None) -> Tensor:
    """`side_by_side(parts) @ kernel + bias`."""
    product = matmul(side_by_side(parts), kernel)
    return product if bias is None else bias_add(product, bias)


class Linear:
    """An affine map of matrices like `args`, side by side. Its variables are `kernel` and `bias`."""

    def __init__(
        self,
        args: Any,
        output_size: int,
        build_bias: bool,
        bias_initializer: Any = None,
        kernel_initializer: Any = None,
    ) -> None:
        parts = [] if args is None else nest.flatten(args)
        if not parts:
            raise ValueError("`args` must be specified")
        if any(part.shape.ndims != 2 for part in parts):
            raise ValueError(f"linear is expecting 2D arguments: {[part.shape for part in parts]}")
        depth, dtype = sum(input_depth(part.shape) for part in parts), parts[0].dtype
        self._weights = get_variable("kernel", [depth, output_size], dtype, kernel_initializer)
        self._biases = None
        if build_bias:
            with variable_scope(get_variable_scope(), auxiliary_name_scope=False) as unpartitioned:
                unpartitioned.set_partitioner(None)
                self._biases = get_variable("bias", [output_size], dtype, bias_initializer or Zeros())

    def __call__(self, args: Any) -> Tensor:
        return affine(args, self._weights, self._biases)


def linear(
    args: Any, output_size: int, bias: bool, bias_initializer: Any = None, kernel_initializer: Any = None
) -> Tensor:
    """A `Linear` map, made and applied at once."""
    return Linear(args, output_size, bias, bias_initializer, kernel_initializer)(args)


def normalized(x: Tensor, scope: str, gain: float, shift: float) -> Tensor:
    """Layer normalization of the rows of `x`. `gain` and `shift` are where `gamma` and `beta` start."""
    with variable_scope(scope):
        gamma = get_variable("gamma", x.shape[-1:], x.dtype, Constant(gain))
        beta = get_variable("beta", x.shape[-1:], x.dtype, Constant(shift))
        mean, variance = moments(x, [1], keep_dims=True)
        return batch_normalization(x, mean, variance, beta, gamma, 1e-12)


class AttentionHead:
    """Additive attention over a `memory` of [batch, time, depth], with variables of the given names."""

    def __init__(self, memory: Tensor, size: int, kernel_name: str, vector_name: str) -> None:
        depth = input_depth(memory.shape)
        # Checkpoints hold this matrix as the filter of a 1x1 convolution.
        kernel = get_variable(kernel_name, [1, 1, depth, size], memory.dtype)
        self._vector = get_variable(vector_name, [size], memory.dtype)
        self._memory, self._size = memory, size
        self._keys = tensordot(memory, reshape(kernel, [depth, size]), 1)

    def read(self, query: Any) -> Tensor:
        """The mean of the memory over time, weighted by its match with a linear map of `query`."""
        wanted = expand_dims(linear(query, self._size, True), 1)
        weights = softmax(reduce_sum(self._vector * tanh(self._keys + wanted), 2))
        return reduce_sum(expand_dims(weights, 2) * self._memory, 1)
