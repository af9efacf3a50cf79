"""What every recurrent cell is: a layer from (input, state) to (output, state), with known sizes."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from types import MappingProxyType, SimpleNamespace
from typing import Any, NamedTuple

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph.convert import (
    constant_value,
    constant_value_as_shape,
    convert_to_tensor,
    is_tensor,
)
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import name_scope
from graphlift.frontend.layers.base import Layer
from graphlift.frontend.ops.array.joining import concat
from graphlift.frontend.ops.array.shaping import reshape, shape, zeros
from graphlift.frontend.ops.basic import cast
from graphlift.frontend.tensor_shape import TensorShape, as_shape, dimension_value
from graphlift.frontend.variables.partitioned import PartitionedVariable
from graphlift.frontend.variables.scope import get_variable_scope, variable_scope

Step = tuple[Any, Any]
"""A cell's output and its next state."""

Activation = Callable[[Tensor], Tensor]


class LSTMStateTuple(NamedTuple):
    """An LSTM's memory `c` and its last output `h`."""

    c: Any
    h: Any

    @property
    def dtype(self) -> Any:
        if self.c.dtype != self.h.dtype:
            raise TypeError(f"Inconsistent internal state: {self.c.dtype} vs {self.h.dtype}")
        return self.c.dtype


def assert_like_rnncell(cell_name: str, cell: Any) -> None:
    """Raise TypeError unless `cell` can be called and states its sizes. It need not be an RNNCell."""
    absent = object()
    # A static look-up does not run the property, which may need the cell to have been called.
    lacks = [
        f"'{name}' property is missing"
        for name in ("output_size", "state_size")
        if inspect.getattr_static(cell, name, absent) is absent and not hasattr(cell, name)
    ]
    if not (hasattr(cell, "zero_state") or hasattr(cell, "get_initial_state")):
        lacks.append("either 'zero_state' or 'get_initial_state' method is required")
    if not callable(cell):
        lacks.append("is not callable")
    if lacks:
        raise TypeError(f"The argument {cell_name!r} ({cell}) is not an RNNCell: {', '.join(lacks)}.")


def is_like_rnncell(cell: Any) -> bool:
    """Whether `assert_like_rnncell` accepts `cell`."""
    try:
        assert_like_rnncell("cell", cell)
    except TypeError:
        return False
    return True


def static_size(size: Any) -> TensorShape:
    """What is known of one entry of a `state_size` or an `output_size`: a number, a shape or a tensor."""
    return constant_value_as_shape(reshape(size, [-1])) if is_tensor(size) else as_shape(size)


def _vector(size: Any) -> Any:
    return cast(reshape(size, [-1]), dtypes.int32) if is_tensor(size) else as_shape(size).as_list()


def batched(batch_size: Any, size: Any) -> Any:
    """The shape of a batch of things of `size`: a list if all of it is known, and otherwise a tensor."""
    rows, rest = _vector(batch_size), _vector(size)
    if any(isinstance(part, list) and None in part for part in (rows, rest)):
        raise ValueError(f"Provided a prefix or suffix of None: {batch_size} and {size}")
    if isinstance(rows, list) and isinstance(rest, list):
        return rows + rest
    return concat([rows, rest], 0) if is_tensor(rest) or rest else rows


def joined_shape(prefix: Any, suffix: Any, static: bool = False) -> Any:
    """`batched` as a tensor; or, if `static`, what is known of it as a list."""
    if not static:
        return convert_to_tensor(batched(prefix, suffix), dtypes.int32)
    return static_size(prefix).concatenate(static_size(suffix)).as_list()


def zero_state_tensors(state_size: Any, batch_size: Any, dtype: Any) -> Any:
    """A batch of zeros for each size in a nested `state_size`."""
    return nest.map_structure(lambda size: zeros(batched(batch_size, size), dtype), state_size)


def input_depth(inputs_shape: Any) -> int:
    """The number of features in one step's input."""
    depth = dimension_value(as_shape(inputs_shape)[-1])
    if depth is None:
        raise ValueError(f"Expected inputs.shape[-1] to be known, saw shape: {inputs_shape}")
    return int(depth)


def check_floating(dtype: Any) -> None:
    """Raise unless a cell's weights can have this dtype."""
    if dtype is not None and not (dtypes.as_dtype(dtype).is_floating or dtypes.as_dtype(dtype).is_complex):
        raise ValueError(f"RNN cell only supports floating point inputs, but saw dtype: {dtype}")


WEIGHTS_VARIABLE_NAME, BIAS_VARIABLE_NAME = "kernel", "bias"


class RNNCell(Layer):
    """One step of a recurrence.

    A subclass gives `state_size` and `output_size`, and either `call`, in which `get_variable` shares
    between steps by itself, or `__call__`, in which case it need not run this `__init__`.
    """

    _tracks_sub_layers = True

    # What an enclosing layer reads from a cell that has skipped `__init__`.
    trainable = True
    _own: Any = MappingProxyType({})
    _losses: Any = ()
    _updates: Any = ()

    _given: Any

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        cell = super().__new__(cls)
        cell._given = SimpleNamespace(args=args, kwargs=kwargs)
        return cell

    def get_config(self) -> dict[str, Any]:
        """The arguments that this cell was made with. A cell among them is given by its own."""

        def described(x: Any) -> Any:
            return {"class_name": type(x).__name__, "config": x.get_config()} if isinstance(x, RNNCell) else x

        named = dict(zip(list(inspect.signature(type(self).__init__).parameters)[1:], self._given.args))
        return {
            key: [described(x) for x in value] if key == "cells" else described(value)
            for key, value in (named | self._given.kwargs).items()
        }

    @classmethod
    def from_config(cls, config: dict[str, Any], custom_objects: Any = None) -> Any:
        """The cell that `get_config` described. `custom_objects` has the program's classes by name."""
        kinds = [RNNCell]
        for kind in kinds:
            kinds += kind.__subclasses__()
        known = {kind.__name__: kind for kind in reversed(kinds) if kind.__module__.startswith("graphlift.")}

        def made(x: Any) -> Any:
            if not (isinstance(x, dict) and "class_name" in x and "config" in x):
                return x
            kind = (known | (custom_objects or {})).get(x["class_name"])
            return x if kind is None else kind.from_config(x["config"], custom_objects)

        given: Any = {key: list(map(made, x)) if key == "cells" else made(x) for key, x in config.items()}
        return cls(**given)

    def __init__(
        self, trainable: bool = True, name: str | None = None, dtype: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(trainable=trainable, name=name, dtype=dtype, **kwargs)

    def __call__(self, inputs: Any, state: Any, scope: Any = None) -> Step:
        """The output and the next state."""
        around = get_variable_scope() if scope is None else scope
        with variable_scope(around, custom_getter=self._adopt_variable) as entered:
            return super().__call__(inputs, state, **({} if scope is None else {"scope": entered}))

    def _adopt_variable(self, getter: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Count what `call` gets from `get_variable` among this cell's weights."""
        variable = getter(*args, **kwargs)
        for part in variable if isinstance(variable, PartitionedVariable) else [variable]:
            self._own[part] = getattr(part, "trainable", kwargs.get("trainable", True))
        return variable

    def __deepcopy__(self, memo: dict[int, Any]) -> RNNCell:
        """A cell with the same settings that has not been called, and so will get variables of its own."""
        memo[id(self._given)] = self._given
        settings: Any = dict(vars(self), _scope=None, built=False, _own={}, _losses=[], _updates=[])
        return self._copy_with(settings, memo)

    @property
    def state_size(self) -> Any:
        """The size of each part of the state, nested as the state is, without the batch axis."""
        raise NotImplementedError("Abstract method")

    @property
    def output_size(self) -> Any:
        """The size of each part of the output, without the batch axis."""
        raise NotImplementedError("Abstract method")

    def build(self, _: Any) -> None:
        """Make nothing ahead of `call`."""
        self.built = True

    def zero_state(self, batch_size: Any, dtype: Any) -> Any:
        """A state of zeros for `batch_size` sequences."""
        with name_scope(f"{type(self).__name__}ZeroState"):
            return zero_state_tensors(self.state_size, batch_size, dtype)

    def get_initial_state(self, inputs: Any = None, batch_size: Any = None, dtype: Any = None) -> Any:
        """`zero_state`, with the batch size and the dtype of `inputs` if that is given."""
        if inputs is not None:
            rows = dimension_value(inputs.shape[0])
            asked = constant_value(batch_size) if is_tensor(batch_size) else batch_size
            if batch_size is not None and asked != rows:
                raise ValueError(
                    f"batch size from input tensor is different from the input param: {rows} and {asked}"
                )
            if dtype is not None and inputs.dtype != dtype:
                raise ValueError(
                    f"dtype from input tensor is different from the input param: {inputs.dtype} and {dtype}"
                )
            batch_size, dtype = rows or shape(inputs)[0], inputs.dtype
        if batch_size is None or dtype is None:
            raise ValueError("batch_size and dtype cannot be None while constructing initial state")
        return self.zero_state(batch_size, dtype)


class LayerRNNCell(RNNCell):
    """A cell that makes its variables in `build`, with `add_variable`."""

    def __call__(self, inputs: Any, state: Any, scope: Any = None, *args: Any, **kwargs: Any) -> Step:
        """The output and the next state."""
        return Layer.__call__(self, inputs, state, *args, scope=scope, **kwargs)


class OneVector:
    """The sizes of a cell whose state and output are each `_num_units` numbers."""

    _num_units: int

    @property
    def state_size(self) -> Any:
        return self._num_units

    @property
    def output_size(self) -> Any:
        return self._num_units
