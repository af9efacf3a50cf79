"""Recipes for the ops of neural networks, their losses, and images."""

import numpy as np

from tests.random_graphs.recipes import FLOATS, SINGLE, WIDE, collector

RECIPES = []
recipe = collector(RECIPES)


def image(g, channels, rank=2, domain="finite"):
    return g.x([g.pick(1, 2), *(g.between(3, 5) for _ in range(rank)), channels], domain=domain)


def window(g, rank=2):
    return [g.between(1, 3) for _ in range(rank)]


def padding(g):
    return g.pick("SAME", "VALID")


@recipe("nn.softmax nn.log_softmax", FLOATS)
@recipe("nn.l2_normalize", WIDE)
def _(f, g):
    shape = g.shape(1, empty=False)
    domain = "finite" if f is g.tf.nn.l2_normalize else "any"
    return f(g.x(shape, domain=domain), axis=g.pick(-1, g.axis(shape)))


@recipe("nn.bias_add", FLOATS)
def _(f, g):
    shape = g.shape(2, 4)
    return f(g.x(shape), g.x(shape[-1:]))


@recipe("nn.moments", FLOATS)
def _(f, g):
    shape = g.shape(1)
    return f(g.x(shape), [g.axis(shape)], keep_dims=g.chance())


@recipe("nn.batch_normalization", WIDE)
def _(f, g):
    shape = g.shape(1)
    mean, offset, scale = (g.x(shape[-1:]) for _ in range(3))
    return f(g.x(shape), mean, g.x(shape[-1:], domain="positive"), offset, scale, 0.001)


@recipe("nn.fused_batch_norm", SINGLE)
def _(f, g):
    n = g.size(False)
    operands = image(g, n), g.x([n], domain="finite"), g.x([n], domain="finite")
    if g.chance():
        return f(*operands)[::-1]
    return f(*operands, g.x([n], domain="finite"), g.x([n], domain="positive"), is_training=False)[0]


@recipe("nn.lrn", SINGLE)
def _(f, g):
    return f(image(g, 4), g.between(0, 2), g.pick(1.0, 2.0), 0.25, g.pick(0.5, 0.75, 1.0))


@recipe("nn.conv2d nn.conv2d", WIDE)
def _(f, g):
    n = g.between(1, 3)
    kernel = g.x([*window(g), n, g.between(1, 3)], domain="finite")
    return f(image(g, n), kernel, [1, *window(g), 1], g.pick(padding(g), [[0, 0], [1, 0], [2, 1], [0, 0]]))


@recipe("nn.depthwise_conv2d", WIDE)
def _(f, g):
    n, stride = g.between(1, 3), g.between(1, 2)
    return f(
        image(g, n), g.x([*window(g), n, g.pick(1, 2)], domain="finite"), [1, stride, stride, 1], padding(g)
    )


@recipe("nn.conv1d", WIDE)
def _(f, g):
    return f(image(g, 2, 1), g.x([*window(g, 1), 2, 3], domain="finite"), g.between(1, 3), padding(g))


@recipe("nn.conv3d", SINGLE)
def _(f, g):
    return f(image(g, 1, 3), g.x([*window(g, 3), 1, 2], domain="finite"), [1, *window(g, 3), 1], padding(g))


@recipe("nn.atrous_conv2d", SINGLE)
def _(f, g):
    return f(image(g, 2), g.tf.reshape(g.x([2, 2, 2, 1], domain="finite"), [2, 2, 2, 1]), 2, padding(g))


@recipe("nn.conv2d_transpose", WIDE)
def _(f, g):
    size, stride, (width, _), mode = g.between(3, 6), g.between(1, 3), window(g), padding(g)
    n = -(-(size if mode == "SAME" else size - width + 1) // stride)
    x, kernel = g.x([2, n, n, 2], domain="finite"), g.x([width, width, 1, 2], domain="finite")
    return f(x, kernel, g.given([2, size, size, 1]), [1, stride, stride, 1], mode)


@recipe("nn.max_pool nn.max_pool nn.avg_pool", FLOATS)
def _(f, g):
    sizes = [1, *window(g), 1]
    return f(image(g, 2, domain="any"), sizes, g.pick(sizes, [1, *window(g), 1]), padding(g))


@recipe("nn.max_pool3d nn.avg_pool3d", SINGLE)
def _(f, g):
    return f(image(g, 1, 3), [1, *window(g, 3), 1], [1, *window(g, 3), 1], padding(g))


@recipe("nn.max_pool_with_argmax", SINGLE)
def _(f, g):
    sizes, strides = [1, *window(g), 1], [1, *window(g), 1]
    return f(image(g, 2), sizes, strides, padding(g), include_batch_in_index=g.chance())


@recipe("extract_image_patches", SINGLE)
def _(f, g):
    return f(image(g, 1), [1, 2, 2, 1], [1, *window(g), 1], [1, g.pick(1, 2), 1, 1], padding(g))


@recipe("nn.embedding_lookup", WIDE)
def _(f, g):
    shards = [g.x([2, 3], domain="finite") for _ in range(g.pick(1, 1, 2))]
    return f(
        shards, g.indices(g.shape(0, 2), 2 * len(shards)), g.pick("mod", "div"), max_norm=g.pick(None, 1.7)
    )


@recipe("nn.softmax_cross_entropy_with_logits_v2 nn.sigmoid_cross_entropy_with_logits", FLOATS)
def _(f, g):
    shape = g.shape(1, empty=False)
    return f(labels=g.x(shape, domain="unit"), logits=g.x(shape))


@recipe("nn.sparse_softmax_cross_entropy_with_logits", FLOATS)
def _(f, g):
    shape = [g.size(), g.size(False)]
    return f(labels=g.indices(shape[:1], shape[1]), logits=g.x(shape))


@recipe("nn.weighted_cross_entropy_with_logits", WIDE)
def _(f, g):
    shape = g.shape()
    return f(g.x(shape, domain="unit"), g.x(shape), 2.0)


@recipe("nn.in_top_k", SINGLE)
def _(f, g):
    shape = g.shape(2, 2, empty=False)
    return f(g.x(shape), g.indices(shape[:1], shape[1]), g.between(1, 3))


@recipe("losses.mean_squared_error losses.absolute_difference losses.huber_loss losses.hinge_loss", SINGLE)
def _(f, g):
    shape = g.shape(1, 2)
    weights = g.tf.reshape(g.x(shape, domain="finite"), shape) if g.chance() else 2.0
    reduction = g.pick("none", "weighted_sum", "weighted_mean", "weighted_sum_by_nonzero_weights")
    return f(g.x(shape, domain="unit"), g.tf.reshape(g.x(shape), shape), weights, reduction=reduction)


@recipe("image.resize_bilinear image.resize_nearest_neighbor image.resize_bicubic", SINGLE)
def _(f, g):
    options = g.pick({}, {"align_corners": True}, {"half_pixel_centers": True})
    return f(image(g, 1), g.given([g.between(1, 7), g.between(1, 7)]), **options)


@recipe("image.resize_area", ("float32", "uint8"))
def _(f, g):
    return f(image(g, 1), [g.between(1, 7), g.between(1, 7)], g.chance())


@recipe("image.crop_and_resize", SINGLE)
def _(f, g):
    boxes = np.array([[0, 0.25, 0.75, 1], [0.5, 1.25, -0.25, 0.5]], "float32")
    return f(image(g, 1), boxes, [0, 0], [g.pick(1, 2, 3, 5), 3], g.pick("bilinear", "nearest"), 0.5)


@recipe("image.flip_left_right image.rot90 image.rgb_to_grayscale image.total_variation", SINGLE)
@recipe("image.per_image_standardization", SINGLE)
def _(f, g):
    return f(g.tf.reshape(g.x([3, 4, 3], domain="finite"), [3, 4, 3]))


@recipe("image.adjust_contrast image.adjust_hue image.adjust_saturation image.adjust_brightness", SINGLE)
def _(f, g):
    return f(g.x([2, 3, 3], domain="unit"), g.pick(0.25, 0.7))


@recipe("image.rgb_to_hsv image.hsv_to_rgb", WIDE)
def _(f, g):
    return f(g.x([g.size(), 3], domain="unit"))


@recipe("image.convert_image_dtype", ("float32", "uint8", "int16", "uint16"))
def _(f, g):
    return f(g.x(domain="unit"), g.pick("float32", "uint8", "int32", "float64"), saturate=g.chance())
