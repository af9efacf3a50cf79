"""Rules for activation functions, softmax and biases."""

from __future__ import annotations

import jax
import jax.numpy as jnp
import numpy as np

from graphlift.lowering.registry import Array, Namespace, rule

_SELU_SCALE = 1.0507009873554805
_SELU_FLOOR = _SELU_SCALE * 1.6732632423543772


def widened(x: Array) -> Array:
    """16-bit floats as float32, in which long sums keep their precision."""
    return x.astype(np.float32) if x.dtype.itemsize < 4 else x


@rule("Relu", folds=True)
def relu(xp: Namespace, x: Array) -> Array:
    return xp.maximum(x, 0)


@rule("ReluGrad", folds=True)
def relu_grad(xp: Namespace, gradients: Array, x: Array) -> Array:
    return xp.where(x > 0, gradients, 0)


@rule("Relu6", folds=True)
def relu6(xp: Namespace, x: Array) -> Array:
    return xp.clip(x, 0, 6)


@rule("Relu6Grad", folds=True)
def relu6_grad(xp: Namespace, gradients: Array, x: Array) -> Array:
    return xp.where((x > 0) & (x < 6), gradients, 0)


@rule("LeakyRelu", folds=True)
def leaky_relu(xp: Namespace, x: Array, *, alpha: float) -> Array:
    return leaky_relu_grad(xp, x, x, alpha=alpha)


@rule("LeakyReluGrad", folds=True)
def leaky_relu_grad(xp: Namespace, gradients: Array, x: Array, *, alpha: float) -> Array:
    # TensorFlow keeps float attributes in 32 bits, which shows in float64 results.
    return xp.where(x > 0, gradients, gradients * float(np.float32(alpha)))


@rule("Elu", folds=True)
def elu(xp: Namespace, x: Array) -> Array:
    return xp.where(x < 0, xp.expm1(xp.minimum(x, 0)), x)


@rule("EluGrad", folds=True)
def elu_grad(xp: Namespace, gradients: Array, y: Array) -> Array:
    return xp.where(y < 0, gradients * (y + 1), gradients)


@rule("Selu", folds=True)
def selu(xp: Namespace, x: Array) -> Array:
    return xp.where(x < 0, _SELU_FLOOR, _SELU_SCALE * xp.ones((), x.dtype)) * elu(xp, x)


@rule("SeluGrad", folds=True)
def selu_grad(xp: Namespace, gradients: Array, y: Array) -> Array:
    return gradients * xp.where(y < 0, y + _SELU_FLOOR, _SELU_SCALE)


@rule("Softplus", folds=True)
def softplus(xp: Namespace, x: Array) -> Array:
    return xp.maximum(x, 0) + xp.log1p(xp.exp(-xp.abs(x)))


@rule("SoftplusGrad")
def softplus_grad(gradients: Array, x: Array) -> Array:
    return gradients * jax.lax.logistic(x)


@rule("Softsign", folds=True)
def softsign(xp: Namespace, x: Array) -> Array:
    return x / (1 + xp.abs(x))


@rule("SoftsignGrad")
def softsign_grad(gradients: Array, x: Array) -> Array:
    # Unlike abs, this has slope 0 at 0.
    return gradients / jnp.square(1 + x * jnp.sign(x))


def _below_maximum(xp: Namespace, logits: Array) -> Array:
    logits = widened(logits)
    return logits - xp.max(logits, -1, keepdims=True, initial=-np.inf)


@rule("Softmax", folds=True)
def softmax(xp: Namespace, logits: Array) -> Array:
    weights = xp.exp(_below_maximum(xp, logits))
    return weights / xp.sum(weights, -1, keepdims=True)


@rule("LogSoftmax", folds=True)
def log_softmax(xp: Namespace, logits: Array) -> Array:
    shifted = _below_maximum(xp, logits)
    return shifted - xp.log(xp.sum(xp.exp(shifted), -1, keepdims=True))


@rule("BiasAdd", folds=True)
def bias_add(xp: Namespace, value: Array, bias: Array, *, data_format: str) -> Array:
    return xp.add(
        value, bias.reshape(bias.shape + (1,) * (value.ndim - 2)) if data_format == "NCHW" else bias
    )


@rule("L2Loss", folds=True)
def l2_loss(xp: Namespace, t: Array) -> Array:
    return xp.sum(xp.square(widened(t))) / 2
