"""`py_function`: `py_func` for functions that expect eager tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.gradients.backprop import gradients
from graphlift.frontend.graph.convert import constant, convert_to_tensor, register_tensor_conversion_function
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Tensor, TensorLike
from graphlift.frontend.graph.operators import Operators
from graphlift.frontend.ops.control.scripts import EagerPyFunc, call_back
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.lowering.options import Options
from graphlift.runtime.session import Session


class Argument(Operators):
    """A value that the function is called with. Ops take it as a constant, and give symbolic tensors."""

    def __init__(self, value: Any) -> None:
        self._value = np.asarray(value, object if isinstance(value, bytes) else None)
        self.dtype = dtypes.as_dtype(self._value.dtype)

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self._value.shape)

    @functools.cached_property
    def tensor(self) -> Tensor:
        return constant(self._value)

    def numpy(self) -> Any:
        """The value: an array, or a NumPy scalar or bytes if it has rank 0."""
        return self._value.copy()[()]

    def __array__(self, dtype: Any = None, **_: Any) -> np.ndarray:
        return np.array(self._value, dtype)

    def __len__(self) -> int:
        return len(self._value)

    def __iter__(self) -> Iterator[Any]:
        return map(Argument, self._value)

    def __bool__(self) -> bool:
        return bool(self._value)

    def __int__(self) -> int:
        return int(self._value)

    def __float__(self) -> float:
        return float(self._value)


register_tensor_conversion_function(Argument, lambda argument, **_: argument.tensor)


class _Callback:
    """The user's function, run in a graph of its own at each call."""

    def __init__(self, func: Callable[..., Any], Tout: Any) -> None:
        self._func, self._is_list = func, isinstance(Tout, list | tuple)
        self._types = list(Tout) if self._is_list else [Tout]

    def _results(self, arguments: list[Argument]) -> list[Tensor]:
        returned = self._func(*arguments)
        several = self._is_list and isinstance(returned, list | tuple)
        results = list(returned) if several else [] if returned is None else [returned]
        if len(results) != len(self._types):
            raise ValueError(f"The function returns {len(results)} values, but Tout has {len(self._types)}.")
        return list(map(convert_to_tensor, results, self._types))

    def __call__(self, *values: Any) -> list[Any]:
        with _session() as session:
            tensors = self._results(list(map(Argument, values)))
            # Run eagerly, an op with an effect would have had it whether or not its result is used.
            effects = [op for op in session.graph.get_operations() if op.region is None and not op.outputs]
            return session.run([tensors, effects])[0]

    def backward(self, count: int, wrt: list[int], seeded: list[int], *values: Any) -> list[Any]:
        """The gradients of the inputs `wrt`, from `count` inputs, the `seeded` results and theirs."""
        earlier, seeds = values[count : count + len(seeded)], values[count + len(seeded) :]
        with _session() as session:
            arguments = list(map(Argument, values[:count]))
            xs, results = [arguments[i].tensor for i in wrt], self._results(arguments)
            ys = [results[i] for i in seeded]
            found = gradients(ys, xs, list(seeds), unconnected_gradients="zero")
            again, dense = session.run([ys, [convert_to_tensor(gradient) for gradient in found]])
        if not all(np.array_equal(a, b, equal_nan=True) for a, b in zip(earlier, again)):
            raise NotImplementedError(
                "This py_function gave other results when called again for its gradient."
            )
        return dense


def _session() -> Session:
    return Session(graph=Graph(), graphlift_options=Options(interpret=True))


def py_function(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, name: str | None = None
) -> Any:
    """The results of calling `func` at run time on values that have `numpy()`, converted to `Tout`.

    `func` may apply ops to them and return the results, but cannot look at those. A gradient calls it anew.
    """
    return call_back(EagerPyFunc, _Callback(func, Tout) if callable(func) else func, inp, Tout, name)
