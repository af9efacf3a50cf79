"""`custom_gradient`: a function that brings its own gradient."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from graphlift.frontend import nest
from graphlift.frontend.gradients.backprop import gradients
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import control_dependencies, get_default_graph
from graphlift.frontend.ops.basic import IdentityN, identity


def _variables_used(results: list[Tensor], arguments: list[Tensor], first_id: int) -> list[Any]:
    """The trainable variables that ops built since `first_id` read on the way to `results`."""
    seen, pending = set(arguments), list(results)
    sources = set()
    while pending:
        tensor = pending.pop()
        if tensor not in seen:
            seen.add(tensor)
            sources.add(tensor.op)
            if tensor.op._id > first_id or tensor.op.type == "Identity":
                pending += tensor.op.inputs
    return [v for v in get_default_graph().get_collection(GraphKeys.TRAINABLE_VARIABLES) if v.op in sources]


def with_gradient(results: list[Tensor], sources: list[Any], gradient: Callable[..., Any]) -> list[Tensor]:
    """`results`, from whose gradients `gradient` computes those of `sources`."""

    def backward(op: Operation, *incoming: Any) -> list[Any]:
        return [None] * len(results) + nest.flatten(gradient(*incoming[: len(results)]))

    op = IdentityN.build([*results, *sources])
    op.annotations["_custom_gradient"] = backward
    return op.outputs[: len(results)]


def prevent_gradient(input: Any, message: str = "", name: str | None = None) -> Tensor:
    """`input`, through which asking for a gradient is a LookupError that shows `message`."""
    value = convert_to_tensor(input)
    # No gradient is registered under such a name.
    with value.graph.gradient_override_map({"Identity": f"PreventGradient{message and f': {message}'}"}):
        return identity(value, name or "PreventGradient")


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """Decorates a function that returns its result and a function that computes its gradient.

    If `f` uses resource variables, the second function takes `variables=` and also returns their gradients.
    """

    @functools.wraps(f)
    def decorated(*args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise ValueError("The custom_gradient decorator supports no keyword arguments in a graph.")
        graph = get_default_graph()
        arguments = [convert_to_tensor(x) for x in args]
        first_id, known = graph.version, set(graph.get_collection(GraphKeys.TRAINABLE_VARIABLES))
        result, gradient_function = f(*arguments)
        results = [convert_to_tensor(y) for y in nest.flatten(result)]
        used = _variables_used(results, arguments, first_id)
        if any(not hasattr(v, "handle") and v not in known for v in used):
            raise TypeError(
                "All variables made by a function wrapped with @custom_gradient must be resource variables."
            )
        variables = [v for v in used if hasattr(v, "handle")]
        spec = inspect.getfullargspec(gradient_function)
        if variables and not (spec.varkw or "variables" in spec.args + spec.kwonlyargs):
            raise TypeError(
                "If a function with @custom_gradient uses variables, grad_fn must take 'variables'."
            )

        def gradient(*incoming: Any) -> list[Any]:
            found = gradient_function(*incoming, **({"variables": variables} if variables else {}))
            of_arguments, of_variables = found if variables else (found, [])
            if len(of_variables) != len(variables):
                raise ValueError("Must return gradient for each variable from @custom_gradient grad_fn.")
            return [of_arguments, *of_variables]

        return nest.pack_sequence_as(result, with_gradient(results, [*arguments, *variables], gradient))

    return decorated


def recompute_grad(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, called a second time for its gradient, which then needs none of the first call's inner values."""

    @functools.wraps(f)
    @custom_gradient
    def decorated(*args: Tensor) -> Any:
        def gradient(*incoming: Any, variables: Any = None) -> Any:
            with control_dependencies(g for g in incoming if g is not None):
                again = [identity(x) for x in args]
            found = gradients(nest.flatten(f(*again)), [*again, *(variables or ())], list(incoming))
            return (found[: len(args)], found[len(args) :]) if variables else found

        return f(*args), gradient

    return decorated


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, with the gradient of the identity."""

    @functools.wraps(f)
    @custom_gradient
    def decorated(*args: Tensor) -> Any:
        def gradient(*incoming: Any, variables: Any = None) -> Any:
            return (incoming, [None] * len(variables)) if variables else incoming

        return f(*args), gradient

    return decorated
