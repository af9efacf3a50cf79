"""VGG, with its dense layers as convolutions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend.layers.core import ZEROS
from graphlift.frontend.ops.array.shaping import squeeze
from graphlift.frontend.ops.nn.activations import relu
from graphlift.frontend.slim.arg_scope import Defaults, arg_scope
from graphlift.frontend.slim.outputs import convert_collection_to_dict
from graphlift.frontend.slim.weighted import convolution2d, fully_connected
from graphlift.frontend.slim.weightless import dropout, max_pool2d, repeat
from graphlift.frontend.variables.regularizers import l2_regularizer
from graphlift.frontend.variables.scope import variable_scope


def vgg_arg_scope(weight_decay: float = 0.0005) -> Defaults:
    """The defaults with which the networks were trained."""
    usual = {
        "activation_fn": relu,
        "weights_regularizer": l2_regularizer(weight_decay),
        "biases_initializer": ZEROS,
    }
    with (
        arg_scope([convolution2d, fully_connected], **usual),
        arg_scope([convolution2d], padding="SAME") as scope,
    ):
        return scope


def _vgg(label: str, depths: Sequence[int]) -> Callable[..., Any]:
    def network(
        inputs: Any,
        num_classes: int = 1000,
        is_training: Any = True,
        dropout_keep_prob: float = 0.5,
        spatial_squeeze: bool = True,
        scope: Any = label,
    ) -> tuple[Any, dict[str, Any]]:
        """The logits of 224 by 224 images, and each layer's result by name."""
        with variable_scope(scope, label, [inputs]) as own:
            x, ends = inputs, f"{own.original_name_scope}_end_points"
            with arg_scope([convolution2d, max_pool2d], outputs_collections=ends):
                for stage, (depth, width) in enumerate(zip(depths, (64, 128, 256, 512, 512)), 1):
                    x = repeat(x, depth, convolution2d, width, 3, scope=f"conv{stage}")
                    x = max_pool2d(x, 2, scope=f"pool{stage}")
                for stage, size, options in ((6, 7, {"padding": "VALID"}), (7, 1, {})):
                    x = convolution2d(x, 4096, size, scope=f"fc{stage}", **options)
                    x = dropout(x, dropout_keep_prob, is_training=is_training, scope=f"dropout{stage}")
                x = convolution2d(x, num_classes, 1, activation_fn=None, normalizer_fn=None, scope="fc8")
            named = convert_collection_to_dict(ends)
            if spatial_squeeze:
                x = named[f"{own.name}/fc8"] = squeeze(x, [1, 2], "fc8/squeezed")
            return x, named

    network.__name__ = label
    network.default_image_size = 224  # type: ignore[attr-defined]
    return network


vgg_a = _vgg("vgg_a", (1, 1, 2, 2, 2))
vgg_16 = vgg_d = _vgg("vgg_16", (2, 2, 3, 3, 3))
vgg_19 = vgg_e = _vgg("vgg_19", (2, 2, 4, 4, 4))
