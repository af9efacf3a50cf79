"""`py_function`: `py_func` for functions that expect eager tensors."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant, convert_to_tensor, register_tensor_conversion_function
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import TensorLike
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


register_tensor_conversion_function(Argument, lambda argument, **_: constant(argument._value))


def py_function(
    func: Callable[..., Any], inp: Sequence[TensorLike], Tout: Any, name: str | None = None
) -> Any:
    """The results of calling `func` at run time on values that have `numpy()`, converted to `Tout`.

    `func` may apply ops to them and return the results, but cannot look at those. It has no gradient.
    """
    types = list(Tout) if isinstance(Tout, list | tuple) else [Tout]

    def call(*values: Any) -> list[Any]:
        with Session(graph=Graph(), graphlift_options=Options(interpret=True)) as session:
            returned = func(*map(Argument, values))
            several = isinstance(Tout, list | tuple) and isinstance(returned, list | tuple)
            results = list(returned) if several else [] if returned is None else [returned]
            if len(results) != len(types):
                raise ValueError(f"The function returns {len(results)} values, but Tout has {len(types)}.")
            tensors = list(map(convert_to_tensor, results, types))
            # Run eagerly, an op with an effect would have had it whether or not its result is used.
            effects = [op for op in session.graph.get_operations() if op.region is None and not op.outputs]
            return session.run([tensors, effects])[0]

    return call_back(EagerPyFunc, call if callable(func) else func, inp, Tout, name)
