"""Whole training steps: update ops, gradients and their transforms, and the loss as the result."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from graphlift.frontend import logs
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import add_to_collection, get_collection, name_scope
from graphlift.frontend.ops import checks, summary
from graphlift.frontend.ops.array.shaping import shape
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.ops.control.basics import group, with_dependencies
from graphlift.frontend.ops.math.clipping import clip_by_global_norm, clip_by_norm, global_norm
from graphlift.frontend.ops.random import truncated_normal
from graphlift.frontend.optimizers.adagrad import AdagradOptimizer, FtrlOptimizer
from graphlift.frontend.optimizers.adam import AdamOptimizer
from graphlift.frontend.optimizers.descent import (
    GradientDescentOptimizer,
    MomentumOptimizer,
    RMSPropOptimizer,
)
from graphlift.frontend.optimizers.global_step import (
    assert_global_step,
    get_global_step,
    get_or_create_global_step,
)
from graphlift.frontend.optimizers.optimizer import Optimizer
from graphlift.frontend.variables.initializers import Constant
from graphlift.frontend.variables.scope import arguments, get_variable, variable_scope

Pairs = list[tuple[Any, Any]]

USE_DEFAULT = 0
"""As an argument for which None means "none at all": use the graph's own."""

OPTIMIZER_CLS_NAMES: dict[str, Any] = {
    "Adagrad": AdagradOptimizer,
    "Adam": AdamOptimizer,
    "Ftrl": FtrlOptimizer,
    "Momentum": functools.partial(MomentumOptimizer, momentum=0.9),
    "RMSProp": RMSPropOptimizer,
    "SGD": GradientDescentOptimizer,
}
OPTIMIZER_SUMMARIES = ["learning_rate", "loss", "gradients", "gradient_norm", "global_gradient_norm"]


def _values(gradient: Any) -> Tensor:
    return gradient.values if isinstance(gradient, IndexedSlices) else gradient


def _changed(gradient: Any, change: Callable[[Tensor], Tensor]) -> Any:
    if isinstance(gradient, IndexedSlices):
        return IndexedSlices(change(gradient.values), gradient.indices, gradient.dense_shape)
    return None if gradient is None else change(gradient)


def _times(gradient: Any, factor: Any) -> Any:
    return _changed(gradient, lambda x: x * cast(factor, x.dtype))


def clip_gradient_norms(gradients_to_variables: Iterable[Any], max_norm: Any) -> Pairs:
    """The pairs, with each gradient by itself scaled to a norm of at most `max_norm`."""
    return [(_changed(g, lambda x: clip_by_norm(x, max_norm)), v) for g, v in gradients_to_variables]


def clip_gradient_norms_fn(max_norm: Any) -> Callable[[Pairs], Pairs]:
    """`clip_gradient_norms` as a `transform_grads_fn`."""
    return functools.partial(clip_gradient_norms, max_norm=max_norm)


def multiply_gradients(grads_and_vars: Pairs, gradient_multipliers: Mapping[Any, Any]) -> Pairs:
    """The pairs, with the gradients multiplied of those variables that are keys, or whose op's name is."""
    if not isinstance(gradient_multipliers, dict) or not gradient_multipliers:
        raise ValueError("`gradient_multipliers` must be a dict that is not empty.")
    result = []
    for gradient, v in grads_and_vars:
        factor = gradient_multipliers.get(v, gradient_multipliers.get(v.op.name))
        if factor is not None and gradient is None:
            raise ValueError(f"Requested multiple of `None` gradient, that of {v.op.name}.")
        result.append((gradient if factor is None else _times(gradient, factor), v))
    return result


def add_gradients_summaries(grads_and_vars: Iterable[Any]) -> list[Tensor]:
    """A histogram and the norm of each gradient."""
    summaries = []
    for gradient, v in grads_and_vars:
        if gradient is not None:
            summaries.append(summary.histogram(f"{v.op.name}_gradient", _values(gradient)))
            summaries.append(summary.scalar(f"{v.op.name}_gradient_norm", global_norm([gradient])))
    return summaries


def _after_updates(loss: Any, update_ops: Any) -> Tensor:
    collected = get_collection(GraphKeys.UPDATE_OPS)
    updates = collected if update_ops is None else list(update_ops)
    if not set(collected) <= set(updates):
        logs.warning("The given update_ops leave out some of those in GraphKeys.UPDATE_OPS")
    return (
        with_dependencies([group(*updates, name="update_barrier")], loss)
        if updates
        else convert_to_tensor(loss)
    )


def create_train_op(
    total_loss: Any,
    optimizer: Any,
    global_step: Any = USE_DEFAULT,
    update_ops: Any = None,
    variables_to_train: Any = None,
    transform_grads_fn: Any = None,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    check_numerics: bool = True,
) -> Tensor:
    """The loss, as a tensor whose computation also runs `update_ops` (by default UPDATE_OPS) and one step."""
    step = get_or_create_global_step() if global_step is USE_DEFAULT else global_step
    loss = _after_updates(total_loss, update_ops)
    pairs = optimizer.compute_gradients(
        loss,
        get_collection(GraphKeys.TRAINABLE_VARIABLES) if variables_to_train is None else variables_to_train,
        gate_gradients=gate_gradients,
        aggregation_method=aggregation_method,
        colocate_gradients_with_ops=colocate_gradients_with_ops,
    )
    pairs = transform_grads_fn(pairs) if transform_grads_fn else pairs
    if summarize_gradients:
        with name_scope("summarize_grads"):
            add_gradients_summaries(pairs)
    applied = optimizer.apply_gradients(pairs, global_step=step)
    with name_scope("train_op"):
        loss = checks.check_numerics(loss, "LossTensor is inf or nan") if check_numerics else loss
        train_op = with_dependencies([applied], loss)
    add_to_collection(GraphKeys.TRAIN_OP, train_op)
    return train_op


def create_slim_train_op(
    total_loss: Any,
    optimizer: Any,
    global_step: Any = USE_DEFAULT,
    update_ops: Any = None,
    variables_to_train: Any = None,
    clip_gradient_norm: float = 0,
    summarize_gradients: bool = False,
    gate_gradients: int = Optimizer.GATE_OP,
    aggregation_method: Any = None,
    colocate_gradients_with_ops: bool = False,
    gradient_multipliers: Any = None,
    check_numerics: bool = True,
) -> Tensor:
    """`create_train_op`, whose gradients are multiplied and then clipped one by one."""
    given = arguments(locals(), "clip_gradient_norm", "gradient_multipliers")

    def transform(pairs: Pairs) -> Pairs:
        pairs = multiply_gradients(pairs, gradient_multipliers) if gradient_multipliers else pairs
        return clip_gradient_norms(pairs, clip_gradient_norm) if clip_gradient_norm > 0 else pairs

    return create_train_op(**given, transform_grads_fn=transform)


def _rate(learning_rate: Any) -> Any:
    if isinstance(learning_rate, float) and learning_rate >= 0:
        return get_variable("learning_rate", [], trainable=False, initializer=Constant(learning_rate))
    if learning_rate is None or (isinstance(learning_rate, Tensor) and learning_rate.shape.ndims == 0):
        return learning_rate
    raise ValueError(
        f"Invalid learning_rate {learning_rate!r}: it must be a 0d Tensor, or a float from 0 up."
    )


def _optimizer(given: Any, rate: Any) -> Optimizer:
    if isinstance(given, str) and given not in OPTIMIZER_CLS_NAMES:
        raise ValueError(
            f"Optimizer name should be one of {list(OPTIMIZER_CLS_NAMES)}, you provided {given}."
        )
    if isinstance(given, str | type) and rate is None:
        raise ValueError(f"Learning rate is None, but should be specified for the optimizer {given}.")
    make = OPTIMIZER_CLS_NAMES[given] if isinstance(given, str) else given
    made = make if not callable(make) else make() if rate is None else make(rate)
    if not isinstance(made, Optimizer):
        raise ValueError(
            f"Unrecognized optimizer: {given} is no name, Optimizer, or function that gives one."
        )
    return made


def _noisy(gradient: Any, scale: Any) -> Any:
    if gradient is None:
        return None
    dense = convert_to_tensor(gradient)
    return dense + truncated_normal(shape(dense), dtype=dense.dtype) * scale


def _clipped(pairs: Pairs, how: Any) -> Pairs:
    if isinstance(how, float):
        gradients, variables = zip(*pairs)
        return list(zip(clip_by_global_norm(gradients, how)[0], variables))
    if not callable(how):
        raise ValueError(f"Unknown type {type(how)} for clip_gradients")
    return list(how(pairs))


def optimize_loss(
    loss: Any,
    global_step: Any,
    learning_rate: Any,
    optimizer: Any,
    gradient_noise_scale: Any = None,
    gradient_multipliers: Any = None,
    clip_gradients: Any = None,
    learning_rate_decay_fn: Any = None,
    update_ops: Any = None,
    variables: Any = None,
    name: str | None = None,
    summaries: Any = None,
    colocate_gradients_with_ops: bool = False,
    increment_global_step: bool = True,
) -> Tensor:
    """The loss, as a tensor whose computation takes a step. Gradients get noise, multipliers, then clipping.

    `optimizer` is a name from OPTIMIZER_CLS_NAMES, an Optimizer, or a class or function of the rate.
    """
    loss = convert_to_tensor(loss)
    checks.assert_scalar(loss)
    step = get_global_step() if global_step is None else global_step
    if step is not None:
        assert_global_step(step)
    wanted = {"loss", "learning_rate", "global_gradient_norm"} if summaries is None else set(summaries)
    if not wanted <= set(OPTIMIZER_SUMMARIES):
        raise ValueError(f"Summaries should be one of {OPTIMIZER_SUMMARIES}, you provided {summaries}.")

    def report_norm(tag: str, pairs: Pairs) -> None:
        if wanted & {"global_gradient_norm", "gradient_norm"}:
            summary.scalar(f"global_norm/{tag}", global_norm([gradient for gradient, _ in pairs]))

    with variable_scope(name, "OptimizeLoss", [loss, step]):
        loss, rate = _after_updates(loss, update_ops), _rate(learning_rate)
        if rate is not None and learning_rate_decay_fn is not None:
            if step is None:
                raise ValueError("global_step is required for learning_rate_decay_fn.")
            rate = learning_rate_decay_fn(rate, step)
            if "learning_rate" in wanted:
                summary.scalar("learning_rate", rate)
        stepper = _optimizer(optimizer, rate)
        variables = get_collection(GraphKeys.TRAINABLE_VARIABLES) if variables is None else variables
        pairs = stepper.compute_gradients(
            loss, variables, colocate_gradients_with_ops=colocate_gradients_with_ops
        )
        if gradient_noise_scale is not None:
            pairs = [(_noisy(gradient, gradient_noise_scale), v) for gradient, v in pairs]
        if gradient_multipliers is not None:
            factors = [gradient_multipliers.get(v, gradient_multipliers.get(v.name)) for _, v in pairs]
            pairs = [
                (g if factor is None else _times(g, factor), v) for (g, v), factor in zip(pairs, factors)
            ]
        report_norm("gradient_norm", pairs)
        pairs = pairs if clip_gradients is None else _clipped(pairs, clip_gradients)
        if "loss" in wanted:
            summary.scalar("loss", loss)
        for gradient, v in pairs:
            if gradient is not None and "gradients" in wanted:
                summary.histogram(f"gradients/{v.name.replace(':', '_')}", _values(gradient))
            if gradient is not None and "gradient_norm" in wanted:
                summary.scalar(f"gradient_norm/{v.name.replace(':', '_')}", global_norm([gradient]))
        if clip_gradients is not None:
            report_norm("clipped_gradient_norm", pairs)
        applied = stepper.apply_gradients(
            pairs, global_step=step if increment_global_step else None, name="train"
        )
        return with_dependencies([applied], loss)
