"""Rules for the optimizers' steps. Each is written once, for whole variables and for rows."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax

from graphlift.frontend.graph.defining.definition import keyword_names
from graphlift.lowering.cells import Cell
from graphlift.lowering.options import Options
from graphlift.lowering.registry import Array, Check, rule
from graphlift.lowering.rows import Part, Rows, Whole, sum_repeats

Step = Callable[..., None]


def _takes(function: Step, keywords: set[str]) -> Step:
    parameters = [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in sorted(keywords)]
    function.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return function


def step(name: str) -> Callable[[Step], Step]:
    """Derive the rules of `Apply<name>` and `SummedApply<name>` from a function of Parts."""

    def register(function: Step) -> Step:
        keywords = set(keyword_names(function))
        position = list(inspect.signature(function).parameters).index("grad")

        def dense(*operands: Any, **attrs: Any) -> None:
            function(*(Whole(x) if isinstance(x, Cell) else jnp.asarray(x) for x in operands), **attrs)

        def summed(*operands: Any, check: Check, options: Options, **attrs: Any) -> None:
            *given, indices = operands
            selection, given[position] = sum_repeats(given[0], indices, given[position], check, options)
            attrs |= {"check": check} if "check" in keywords else {}
            function(*(Rows(x, selection) if isinstance(x, Cell) else jnp.asarray(x) for x in given), **attrs)

        rule(f"Apply{name}")(_takes(dense, keywords))
        rule(f"SummedApply{name}")(_takes(summed, keywords | {"check", "options"}))
        return function

    return register


def _approach(average: Part, value: Array, decay: Array) -> None:
    average.add((value - average.value) * (1 - decay))


def _shrink(x: Array, amount: Array) -> Array:
    return jnp.sign(x) * jnp.maximum(jnp.abs(x) - jnp.maximum(amount, 0), 0)


def _check_strengths(check: Check, lr: Array, l1: Array, l2: Array) -> None:
    check(lr > 0, "lr is not a positive scalar: {}", lr)
    check(l1 >= 0, "l1 regularization strength is not a non-negative scalar: {}", l1)
    check(l2 >= 0, "l2 regularization strength is not a non-negative scalar: {}", l2)


@step("GradientDescent")
def gradient_descent(var: Part, lr: Array, grad: Array) -> None:
    var.add(-grad * lr)


@step("Momentum")
def momentum(var: Part, accum: Part, lr: Array, grad: Array, decay: Array, *, use_nesterov: bool) -> None:
    accum.assign(accum.value * decay + grad)
    var.add(-(grad * lr + accum.value * decay * lr if use_nesterov else accum.value * lr))


@step("Adagrad")
def adagrad(var: Part, accum: Part, lr: Array, grad: Array, *, update_slots: bool) -> None:
    if update_slots:
        accum.add(grad * grad)
    var.add(-grad * lr * lax.rsqrt(accum.value))


@step("AdagradDA")
def adagrad_da(
    var: Part, total: Part, squares: Part, grad: Array, lr: Array, l1: Array, l2: Array, global_step: Array
) -> None:
    steps = global_step.astype(lr.dtype)
    total.add(grad)
    squares.add(grad * grad)
    var.assign(-lr * _shrink(total.value, steps * l1) / (l2 * steps * lr + jnp.sqrt(squares.value)))


@step("Adadelta")
def adadelta(
    var: Part, accum: Part, changes: Part, lr: Array, rho: Array, epsilon: Array, grad: Array
) -> None:
    accum.assign(accum.value * rho + grad * grad * (1 - rho))
    change = jnp.sqrt(changes.value + epsilon) * lax.rsqrt(accum.value + epsilon) * grad
    var.add(-change * lr)
    changes.assign(changes.value * rho + change * change * (1 - rho))


@step("CenteredRMSProp")
def centered_rms_prop(
    var: Part,
    mg: Part | None,
    ms: Part,
    mom: Part,
    lr: Array,
    rho: Array,
    decay: Array,
    epsilon: Array,
    grad: Array,
) -> None:
    _approach(ms, grad * grad, rho)
    spread = ms.value
    if mg is not None:
        _approach(mg, grad, rho)
        spread = spread - mg.value * mg.value
    mom.assign(mom.value * decay + grad * lr / jnp.sqrt(spread + epsilon))
    var.add(-mom.value)


@step("RMSProp")
def rms_prop(
    var: Part, ms: Part, mom: Part, lr: Array, rho: Array, decay: Array, epsilon: Array, grad: Array
) -> None:
    centered_rms_prop(var, None, ms, mom, lr, rho, decay, epsilon, grad)


@step("FtrlV2")
def ftrl_v2(
    var: Part,
    accum: Part,
    linear: Part,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    shrinkage: Array | None,
    lr_power: Array,
    *,
    check: Check,
) -> None:
    def root(x: Array) -> Array:
        return jnp.where(lr_power == -0.5, jnp.sqrt(x), x**-lr_power)

    _check_strengths(check, lr, l1, l2)
    check(lr_power <= 0, "lr_power is not a non-positive scalar: {}", lr_power)
    shrunk = grad if shrinkage is None else grad + 2 * shrinkage * var.value
    old = accum.value
    linear.add(shrunk - (root(old + grad * grad) - root(old)) / lr * var.value)
    accum.assign(old + grad * grad)  # `add` would not wait for the read above, and XLA would copy the table.
    solution = -_shrink(linear.value, l1) / (root(accum.value) / lr + 2 * l2)
    var.assign(jnp.where(jnp.abs(linear.value) > l1, solution, 0))


@step("Ftrl")
def ftrl(
    var: Part,
    accum: Part,
    linear: Part,
    grad: Array,
    lr: Array,
    l1: Array,
    l2: Array,
    power: Array,
    *,
    check: Check,
) -> None:
    ftrl_v2(var, accum, linear, grad, lr, l1, l2, None, power, check=check)


@step("ProximalGradientDescent")
def proximal_gradient_descent(var: Part, lr: Array, l1: Array, l2: Array, grad: Array) -> None:
    var.assign(_shrink(var.value - grad * lr, lr * l1) / (1 + l2 * lr))


@step("ProximalAdagrad")
def proximal_adagrad(
    var: Part, accum: Part, lr: Array, l1: Array, l2: Array, grad: Array, *, check: Check
) -> None:
    _check_strengths(check, lr, l1, l2)
    accum.add(grad * grad)
    proximal_gradient_descent(var, lr * lax.rsqrt(accum.value), l1, l2, grad)


def _adam_move(
    var: Part, m: Array, v: Array, beta1_power: Array, beta2_power: Array, lr: Array, epsilon: Array
) -> None:
    rate = lr * jnp.sqrt(1 - beta2_power) / (1 - beta1_power)
    var.add(-m * rate / (jnp.sqrt(v) + epsilon))


@step("Adam")
def adam(
    var: Part,
    m: Part,
    v: Part,
    beta1_power: Array,
    beta2_power: Array,
    lr: Array,
    beta1: Array,
    beta2: Array,
    epsilon: Array,
    grad: Array,
    *,
    use_nesterov: bool,
) -> None:
    _approach(m, grad, beta1)
    _approach(v, grad * grad, beta2)
    direction = grad * (1 - beta1) + beta1 * m.value if use_nesterov else m.value
    _adam_move(var, direction, v.value, beta1_power, beta2_power, lr, epsilon)


@rule("SummedApplyAdamToAllRows")
def adam_to_all_rows(
    var: Cell, m: Cell, v: Cell, *values: Array, use_nesterov: bool, check: Check, options: Options
) -> None:
    beta1_power, beta2_power, lr, beta1, beta2, epsilon, grad, indices = map(jnp.asarray, values)
    selection, grad = sum_repeats(var, indices, grad, check, options)
    for moment, decay, term in ((m, beta1, grad), (v, beta2, grad * grad)):
        moment.assign(moment.value * decay)
        Rows(moment, selection).add(term * (1 - decay))
    if use_nesterov:  # Nadam moves only the rows that have a gradient.
        direction = grad * (1 - beta1) + beta1 * Rows(m, selection).value
        _adam_move(
            Rows(var, selection), direction, Rows(v, selection).value, beta1_power, beta2_power, lr, epsilon
        )
    else:
        _adam_move(Whole(var), m.value, v.value, beta1_power, beta2_power, lr, epsilon)
