"""The one mechanism of all metrics: running sums, a formula of them, and the common arguments."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import add_to_collections, control_dependencies, name_scope
from graphlift.frontend.ops.array.shaping import zeros
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.math.elementwise import div_no_nan, maximum
from graphlift.frontend.ops.state import assign_add
from graphlift.frontend.signatures import with_signature
from graphlift.frontend.variables.variable import Variable, VariableAggregation, VariableSynchronization
from graphlift.frontend.weighting import (
    remove_squeezable_dimensions,
)

Metric = tuple[Tensor, Tensor]
"""The value so far, and the op that takes in a batch and gives the value after it."""


def metric_variable(shape: Any, dtype: Any, validate_shape: bool = True, name: str | None = None) -> Variable:
    """A local variable of zeros."""
    return Variable(  # type: ignore[abstract]
        lambda: zeros(shape, dtype),
        trainable=False,
        collections=[GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES],
        validate_shape=validate_shape,
        name=name,
        synchronization=VariableSynchronization.ON_READ,
        aggregation=VariableAggregation.SUM,
    )


def advanced(formula: Callable[..., Any], sums: list[Variable], steps: list[Tensor]) -> Metric:
    """`formula` of the sums as they are, and after `steps` are added. All change, or none does."""
    value = identity(formula(*map(convert_to_tensor, sums)), "value")
    with control_dependencies(steps):
        updated = [convert_to_tensor(assign_add(total, step)) for total, step in zip(sums, steps)]
    with control_dependencies(updated):
        return value, identity(formula(*updated), "update_op")


def summed(formula: Callable[..., Any], **steps: Tensor) -> Metric:
    """`formula` of one running sum for each of `steps`, whose keys name the variables."""
    sums = [metric_variable(step.shape, step.dtype, name=name) for name, step in steps.items()]
    return advanced(formula, sums, list(steps.values()))


def ratio(part: Any, whole: Any) -> Tensor:
    """`part / whole`, or 0 while `whole` is not positive."""
    return div_no_nan(part, maximum(whole, 0))


def paired(labels: Any, predictions: Any) -> tuple[Tensor, Tensor]:
    """Labels and predictions of one shape."""
    labels, predictions = remove_squeezable_dimensions(labels, predictions)
    predictions.shape.assert_is_compatible_with(labels.shape)
    return labels, predictions


def metric(scope: str | Callable[[dict[str, Any]], str]) -> Callable[[Any], Callable[..., Metric]]:
    """Give a metric its name scope, and the arguments `metrics_collections`, `updates_collections`, `name`.

    They follow its positional parameters. Keyword-only ones come after the collections, by position too,
    and among them `name` may mark its own place. The undecorated function stays as `__wrapped__`.
    """

    def decorate(function: Callable[..., Metric]) -> Callable[..., Metric]:
        own = inspect.signature(function).parameters
        plain = inspect.Parameter.POSITIONAL_OR_KEYWORD

        def added(*names: str) -> list[inspect.Parameter]:
            return [inspect.Parameter(name, plain, default=None) for name in names if name not in own]

        def build(given: dict[str, Any]) -> Metric:
            with name_scope(
                given["name"], scope if isinstance(scope, str) else scope(given), [*given.values()]
            ):
                value, update = function(**{key: given[key] for key in own})
            add_to_collections(given["metrics_collections"] or (), value)
            add_to_collections(given["updates_collections"] or (), update)
            return value, update

        first = [p for p in own.values() if p.kind is plain]
        last = [p.replace(kind=plain) for p in own.values() if p.kind is not plain]
        collections = added("metrics_collections", "updates_collections")
        return with_signature(function, first + collections + last + added("name"), build)

    return decorate
