"""Residual networks: version 1 normalizes after each convolution, and version 2 before."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.ops.array.padding import pad
from graphlift.frontend.ops.math.reductions import reduce_mean
from graphlift.frontend.ops.nn.activations import relu
from graphlift.frontend.slim.arg_scope import Defaults, add_arg_scope, arg_scope
from graphlift.frontend.slim.normalization import batch_norm
from graphlift.frontend.slim.outputs import collect_named_outputs, convert_collection_to_dict, last_dimension
from graphlift.frontend.slim.weighted import convolution2d
from graphlift.frontend.slim.weightless import max_pool2d, softmax
from graphlift.frontend.variables.initializers import contrib_variance_scaling
from graphlift.frontend.variables.regularizers import l2_regularizer
from graphlift.frontend.variables.scope import variable_scope

_BARE = {"activation_fn": None, "normalizer_fn": None}
_UNITS = {50: (3, 4, 6, 3), 101: (3, 4, 23, 3), 152: (3, 8, 36, 3), 200: (3, 24, 36, 3)}


class Block(NamedTuple):
    """A run of units: `unit_fn` is called once with each dict of `args`."""

    scope: str
    unit_fn: Any
    args: Any


def subsample(inputs: Any, factor: int, scope: Any = None) -> Any:
    """Every `factor`th row and column."""
    return inputs if factor == 1 else max_pool2d(inputs, 1, stride=factor, scope=scope)


def conv2d_same(
    inputs: Any, num_outputs: int, kernel_size: int, stride: int, rate: int = 1, scope: Any = None
) -> Any:
    """A "SAME" convolution and then `subsample`, in one step. Its padding does not depend on the size."""
    if stride > 1:
        spare = (kernel_size - 1) * rate
        margin = [spare // 2, spare - spare // 2]
        inputs = pad(inputs, [[0, 0], margin, margin, [0, 0]])
    padding = "VALID" if stride > 1 else "SAME"
    return convolution2d(
        inputs, num_outputs, kernel_size, stride=stride, rate=rate, padding=padding, scope=scope
    )


@add_arg_scope
def stack_blocks_dense(
    net: Any, blocks: Sequence[Block], output_stride: Any = None, outputs_collections: Any = None
) -> Any:
    """Applies the blocks. Once the strides multiply to `output_stride`, later ones dilate instead."""
    reached = rate = 1
    for block in blocks:
        with variable_scope(block.scope, "block", [net]) as own:
            for number, unit in enumerate(block.args, 1):
                stride, dilates = unit.get("stride", 1), reached == output_stride
                with variable_scope(f"unit_{number}"):
                    net = block.unit_fn(net, rate=rate, **unit | ({"stride": 1} if dilates else {}))
                reached, rate = (reached, rate * stride) if dilates else (reached * stride, rate)
            net = collect_named_outputs(outputs_collections, own.name, net)
    if output_stride not in (None, reached):
        raise ValueError("The target output_stride cannot be reached.")
    return net


def resnet_arg_scope(
    weight_decay: float = 0.0001,
    batch_norm_decay: float = 0.997,
    batch_norm_epsilon: float = 1e-5,
    batch_norm_scale: bool = True,
) -> Defaults:
    """The defaults with which the networks were trained."""
    norm = {
        "decay": batch_norm_decay,
        "epsilon": batch_norm_epsilon,
        "scale": batch_norm_scale,
        "updates_collections": GraphKeys.UPDATE_OPS,
    }
    with (
        arg_scope(
            [convolution2d],
            weights_regularizer=l2_regularizer(weight_decay),
            weights_initializer=contrib_variance_scaling(),
            activation_fn=relu,
            normalizer_fn=batch_norm,
            normalizer_params=norm,
        ),
        arg_scope([batch_norm], **norm),
        arg_scope([max_pool2d], padding="SAME") as scope,
    ):
        return scope


class Version:
    """The units, blocks and networks of one version."""

    def __init__(self, number: int) -> None:
        self._suffix, self._early = f"v{number}", number == 2
        self.bottleneck = add_arg_scope(self._bottleneck)
        self.of_50, self.of_101, self.of_152, self.of_200 = map(self._standard, _UNITS)

    def _bottleneck(
        self,
        inputs: Any,
        depth: int,
        depth_bottleneck: int,
        stride: int,
        rate: int = 1,
        outputs_collections: Any = None,
        scope: Any = None,
    ) -> Any:
        """The input, plus three convolutions of it that narrow, filter and widen."""
        with variable_scope(scope, f"bottleneck_{self._suffix}", [inputs]) as own:
            x = batch_norm(inputs, activation_fn=relu, scope="preact") if self._early else inputs
            linear = _BARE if self._early else {"activation_fn": None}
            if depth == last_dimension(inputs.shape, 4):
                shortcut = subsample(inputs, stride, "shortcut")
            else:
                shortcut = convolution2d(x, depth, 1, stride=stride, scope="shortcut", **linear)
            x = convolution2d(x, depth_bottleneck, 1, stride=1, scope="conv1")
            x = conv2d_same(x, depth_bottleneck, 3, stride, rate, "conv2")
            x = shortcut + convolution2d(x, depth, 1, stride=1, scope="conv3", **linear)
            return collect_named_outputs(outputs_collections, own.name, x if self._early else relu(x))

    def block(self, scope: str, base_depth: int, num_units: int, stride: int) -> Block:
        """A block of bottleneck units, of which the last has the stride."""
        sizes = {"depth": 4 * base_depth, "depth_bottleneck": base_depth}
        return Block(
            scope, self.bottleneck, [sizes | {"stride": s} for s in [1] * (num_units - 1) + [stride]]
        )

    def network(
        self,
        inputs: Any,
        blocks: Sequence[Block],
        num_classes: int | None = None,
        is_training: Any = True,
        global_pool: bool = True,
        output_stride: int | None = None,
        include_root_block: bool = True,
        reuse: Any = None,
        scope: Any = None,
    ) -> tuple[Any, dict[str, Any]]:
        """Features, or logits if there are `num_classes`, of rank 4; and each layer's result by name."""
        with variable_scope(scope, f"resnet_{self._suffix}", [inputs], reuse=reuse) as own:
            x, ends = inputs, f"{own.original_name_scope}_end_points"
            with (
                arg_scope([convolution2d, self.bottleneck, stack_blocks_dense], outputs_collections=ends),
                contextlib.nullcontext()
                if is_training is None
                else arg_scope([batch_norm], is_training=is_training),
            ):
                if include_root_block:
                    if (output_stride or 0) % 4:
                        raise ValueError("The output_stride needs to be a multiple of 4.")
                    output_stride = output_stride and output_stride // 4
                    with arg_scope([convolution2d] * self._early, **_BARE):
                        x = max_pool2d(conv2d_same(x, 64, 7, 2, scope="conv1"), 3, stride=2, scope="pool1")
                x = stack_blocks_dense(x, blocks, output_stride)
                x = batch_norm(x, activation_fn=relu, scope="postnorm") if self._early else x
                x = reduce_mean(x, [1, 2], keepdims=True, name="pool5") if global_pool else x
                if num_classes is None:
                    return x, convert_collection_to_dict(ends)
                x = convolution2d(x, num_classes, 1, scope="logits", **_BARE)
                return x, convert_collection_to_dict(ends) | {"predictions": softmax(x, scope="predictions")}

    network.default_image_size = 224  # type: ignore[attr-defined]

    def _standard(self, layers: int) -> Callable[..., Any]:
        label = f"resnet_{self._suffix}_{layers}"
        stages = enumerate(zip(_UNITS[layers], (2, 2, 2, 1)))
        blocks = [self.block(f"block{i + 1}", 64 << i, units, stride) for i, (units, stride) in stages]

        def standard(
            inputs: Any,
            num_classes: int | None = None,
            is_training: Any = True,
            global_pool: bool = True,
            output_stride: int | None = None,
            reuse: Any = None,
            scope: Any = label,
        ) -> tuple[Any, dict[str, Any]]:
            """The published network of this depth."""
            return self.network(
                inputs, blocks, num_classes, is_training, global_pool, output_stride, True, reuse, scope
            )

        standard.__name__ = label
        return standard


V1, V2 = Version(1), Version(2)
