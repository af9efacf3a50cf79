"""`tf.function` and `defun` in graph mode. There is no AutoGraph: an `if` on a tensor raises TypeError."""

from __future__ import annotations

import functools
import inspect
import types
from collections.abc import Callable, Hashable
from typing import Any

import numpy as np

from graphlift.frontend import nest
from graphlift.frontend.data.specs import TensorSpec
from graphlift.frontend.functions.traces import Traces
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.variables.scope import get_variable_scope
from graphlift.frontend.variables.variable import Variable


class _Identical:
    """Equal only for one and the same object, which it keeps from being replaced at its address."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __hash__(self) -> int:
        return id(self.value)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Identical) and other.value is self.value


def _is_parameter(value: Any) -> bool:
    return isinstance(value, Tensor) and value.op.type != "VarHandleOp"


def _key(value: Any) -> Any:
    """What two calls must share to share a trace, apart from their tensors' dtypes and shapes."""
    if nest.is_sequence(value):
        paths = tuple(nest.yield_flat_paths(value))
        return (
            type(value),
            paths,
            *map(_key, value if isinstance(value, list | tuple) else nest.flatten(value)),
        )
    if _is_parameter(value) or hasattr(value, "_components"):
        return type(value)
    return (type(value), value) if isinstance(value, Hashable) else _Identical(value)


class Function:
    """A Python function whose effects all happen, in order, when any of its results is computed."""

    def __init__(
        self, python_function: Callable[..., Any], input_signature: Any, shares_variables: bool
    ) -> None:
        if not callable(python_function):
            raise TypeError(f"{python_function!r} is not a callable object.")
        if input_signature is not None and not (
            isinstance(input_signature, list | tuple)
            and all(isinstance(spec, TensorSpec) for spec in nest.flatten(input_signature))
        ):
            raise TypeError(f"Invalid input_signature {input_signature}: it must be a list of TensorSpecs")
        functools.update_wrapper(self, python_function, updated=())
        self.python_function, self.input_signature = python_function, input_signature
        self._shares_variables, self._traces = shares_variables, Traces()
        self._name = "".join(c for c in getattr(self, "__name__", "") if c.isalnum() or c == "_").strip("_")

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        if instance is None:
            return self
        method = types.MethodType(self.python_function, instance)
        bound = vars(instance).setdefault("_graph_functions", {})
        if self not in bound or bound[self].python_function.__self__ is not instance:
            bound[self] = Function(method, self.input_signature, self._shares_variables)
        return bound[self]

    def _fitted(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        """The arguments as the tensors that `input_signature` describes."""

        def fit(spec: TensorSpec, value: Any) -> Tensor:
            tensor = convert_to_tensor(value, preferred_dtype=spec.dtype)
            if not spec.is_compatible_with(tensor):
                raise ValueError(f"Python inputs incompatible with input_signature: {tensor} is not {spec}")
            return tensor

        specs = tuple(self.input_signature or ())
        count = len(specs)
        return *nest.map_structure_up_to(specs, fit, specs, args[:count], check_types=False), *args[count:]

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        bound = inspect.signature(self.python_function).bind(*args, **kwargs)
        bound.apply_defaults()
        given = nest.map_structure(
            lambda x: convert_to_tensor(x) if isinstance(x, np.ndarray | np.generic) else x,
            (bound.args if self.input_signature is None else self._fitted(bound.args), bound.kwargs),
        )
        leaves = nest.flatten(given, expand_composites=True)
        arguments = list(filter(_is_parameter, leaves))
        shapes = [spec.shape.sizes for spec in nest.flatten(self.input_signature or [])]
        shapes += [x.static.shape for x in arguments[len(shapes) :]]

        def body(parameters: list[Tensor]) -> Any:
            rest = iter(parameters)
            inside = [next(rest) if _is_parameter(x) else x for x in leaves]
            return self._run_python(*nest.pack_sequence_as(given, inside, expand_composites=True))

        return self._traces.call(self._name or "function", _key(given), body, arguments, shapes)

    def _run_python(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        attachments, scope = get_default_graph().attachments, get_variable_scope()
        variables = attachments.setdefault(Variable, {})
        count, is_first, outer = len(variables), self not in attachments, scope.use_resource
        attachments[self] = scope.use_resource = True
        try:
            results = self.python_function(*args, **kwargs)
        finally:
            scope.use_resource = outer
        if self._shares_variables and not is_first and len(variables) > count:
            raise ValueError("tf.function-decorated function tried to create variables on non-first call.")
        return results


def _decorator(shares_variables: bool) -> Callable[..., Any]:
    def decorate(
        func: Callable[..., Any] | None = None,
        input_signature: Any = None,
        autograph: bool = True,
        experimental_autograph_options: Any = None,
        experimental_relax_shapes: bool = False,
        experimental_compile: bool | None = None,
    ) -> Any:
        """Make `func` a graph function, which Python runs once for each kind of arguments.

        The arguments after `input_signature` are hints.
        """
        make = functools.partial(Function, input_signature=input_signature, shares_variables=shares_variables)
        return make if func is None else make(func)

    return decorate


function, defun = _decorator(True), _decorator(False)
