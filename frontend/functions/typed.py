"""`Defun`: a graph function of tensors whose dtypes are declared and whose shapes are unknown."""

from __future__ import annotations

import inspect
import types
from collections.abc import Callable, Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.functions.traces import Traces
from graphlift.frontend.gradients.custom import with_gradient
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.ops.basic import identity, identity_n

_HINTS = {"noinline", "compiled", "separate_compiled_gradients", "out_names", "capture_by_value"}


def _check_hints(given: dict[str, Any]) -> None:
    if unknown := [key for key in given if key not in _HINTS and not key.startswith(("_", "experimental_"))]:
        raise ValueError(f"Unknown keyword arguments: {unknown}")


class Defun:
    """Decorates a function of tensors of `input_types`, or of any types if none are given.

    `grad_func(*inputs, *gradients)` or `python_grad_func(op, *gradients)` replaces its gradient, and
    `shape_func(op)` gives its results' shapes. The arguments that guide TensorFlow's compilers are hints.
    """

    def __init__(
        self,
        *input_types: Any,
        func_name: str | None = None,
        grad_func: Callable[..., Any] | None = None,
        python_grad_func: Callable[..., Any] | None = None,
        shape_func: Callable[..., Any] | None = None,
        **hints: Any,
    ) -> None:
        _check_hints(hints)
        if grad_func and python_grad_func:
            raise ValueError(f"Gradient defined twice for function {func_name or ''}")
        self.input_types: list[Any] = [dtypes.as_dtype(dtype).base_dtype for dtype in input_types]
        self.func_name, self.shape_func, self.out_names = func_name, shape_func, hints.get("out_names")
        self.gradient = python_grad_func or (grad_func and (lambda op, *gs: grad_func(*op.inputs, *gs)))

    def __call__(self, func: Callable[..., Any]) -> DefinedFunction:
        if not callable(func):
            raise ValueError(f"function {func} must be callable")
        spec = inspect.getfullargspec(func)
        if spec.varkw or spec.defaults:
            raise ValueError("function with argument defaults or keywords arguments are not supported.")
        try:
            if self.input_types:
                inspect.signature(func).bind(*self.input_types)
        except TypeError:
            relation = "fewer" if len(spec.args) < len(self.input_types) else "more"
            raise ValueError(
                f"The function has {relation} arguments than the number of specified input types."
            ) from None
        return DefinedFunction(func, self)


class DefinedFunction:
    """What `Defun` makes. A call gives a tensor, a tuple of several, or an op if there are none."""

    def __init__(self, func: Callable[..., Any], declared: Defun) -> None:
        self._func, self._declared, self._traces = func, declared, Traces()
        self.name = declared.func_name or getattr(func, "__name__", "").strip("<_>") or "function"

    def _body(self, parameters: Sequence[Tensor]) -> tuple[Any, ...] | None:
        results = self._func(*parameters)
        if results is None:
            return None
        results = tuple(results) if isinstance(results, list | tuple) else (results,)
        if any(result is None for result in results):
            raise ValueError(f"Function {self.name} can not return None.")
        if self._declared.out_names and len(self._declared.out_names) != len(results):
            raise ValueError(f"Function {self.name} has {len(results)} results, but not as many out_names.")
        return tuple(y if isinstance(y, Operation) else convert_to_tensor(y) for y in results) or None

    def __call__(self, *args: Any, name: str | None = None, **hints: Any) -> Any:
        _check_hints(hints)
        declared = self._declared
        is_typed = declared.input_types or not inspect.signature(self._func).parameters
        if is_typed and len(args) != len(declared.input_types):
            raise ValueError(
                f"Expected number of arguments: {len(declared.input_types)}, received: {len(args)}"
            )
        with name_scope(name, self.name, args) as scope:
            inputs = list(map(convert_to_tensor, args, declared.input_types or [None] * len(args)))
            results = self._traces.call("body", None, self._body, inputs, [None] * len(inputs))
            if isinstance(results, Operation):
                return results
            call = types.SimpleNamespace(name=scope[:-1], inputs=inputs, outputs=list(results))
            if declared.gradient:
                results = with_gradient(call.outputs, inputs, lambda *gs: declared.gradient(call, *gs))  # type: ignore[misc]
            results = [identity(results[0], scope)] if len(results) == 1 else identity_n(results, scope)
        for result, shape in zip(results, declared.shape_func(call) if declared.shape_func else ()):
            result.set_shape(shape)
        return results[0] if len(results) == 1 else tuple(results)
