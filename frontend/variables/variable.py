"""Variable: a tensor whose value a session keeps between runs."""

from __future__ import annotations

import abc
import contextlib
import copy
import enum
import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph import sessions
from graphlift.frontend.graph.composites import IndexedSlices
from graphlift.frontend.graph.convert import convert_to_tensor, register_tensor_conversion_function
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation, Tensor, TensorLike
from graphlift.frontend.graph.operators import Operators
from graphlift.frontend.graph.scopes import get_default_graph, graph_of, name_scope
from graphlift.frontend.ops import state
from graphlift.frontend.ops.array.gathering import gather, gather_nd
from graphlift.frontend.ops.basic import identity
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables import initial_values
from graphlift.frontend.variables.batch_updates import batch_scatter_update


class VariableSynchronization(enum.Enum):
    """When replicas of a variable are brought together. Here that is always at once."""

    AUTO, NONE, ON_WRITE, ON_READ = range(4)


class VariableAggregation(enum.Enum):
    """How the updates of a distribution strategy's replicas are combined."""

    NONE, SUM, MEAN, ONLY_FIRST_REPLICA = range(4)
    ONLY_FIRST_TOWER = 3


class SaveSliceInfo(NamedTuple):
    """Which part of a larger, partitioned variable this one is."""

    full_name: str
    full_shape: Sequence[int]
    var_offset: Sequence[int]
    var_shape: Sequence[int]

    @property
    def spec(self) -> str:
        extents = ":".join(f"{offset},{size}" for offset, size in zip(self.var_offset, self.var_shape))
        return " ".join(map(str, [*self.full_shape, extents]))


DEFAULT_USES_RESOURCE: list[Callable[[], bool | None]] = []
"""Asked, last first, whether a `Variable(...)` that does not say is a resource variable."""


def _sparse_update(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(
        self: Variable, sparse_delta: IndexedSlices, use_locking: bool = False, name: str | None = None
    ) -> Any:
        if not isinstance(sparse_delta, IndexedSlices):
            raise TypeError(f"sparse_delta is not IndexedSlices: {sparse_delta!r}")
        return function(self, sparse_delta.indices, sparse_delta.values, use_locking, name)

    method.__doc__ = function.__doc__
    return method


def _indexed_update(function: Callable[..., Any]) -> Callable[..., Any]:
    def method(self: Variable, indices: TensorLike, updates: TensorLike, name: str | None = None) -> Any:
        return function(self, indices, updates, name=name)

    method.__doc__ = function.__doc__
    return method


class _Creating(abc.ABCMeta):
    """Passes a call of `Variable` through the open `variable_creator_scope`s, innermost first."""

    def __call__(cls, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("variable_def") is not None:
            if args or kwargs.get("initial_value") is not None:
                raise ValueError("variable_def and initial_value are mutually exclusive.")
            return Variable.from_proto(kwargs["variable_def"], kwargs.get("import_scope"))
        creators = get_default_graph().scopes.variable_creators
        if cls is not Variable or not creators:
            return super().__call__(*args, **kwargs)
        given = inspect.signature(Variable.__init__).bind(None, *args, **kwargs)
        given.apply_defaults()
        arguments = {key: value for key, value in given.arguments.items() if key != "self"}

        def create(**chosen: Any) -> Any:  # Creators may add keywords of their own for each other.
            return type.__call__(cls, **{key: chosen[key] for key in arguments if key in chosen})

        return functools.reduce(lambda inner, creator: functools.partial(creator, inner), creators, create)(
            **arguments
        )


def variable_creator_scope(variable_creator: Callable[..., Any]) -> contextlib.AbstractContextManager[None]:
    """In the block, `Variable(...)` and `get_variable` give `variable_creator(next_creator, **arguments)`."""
    scopes = get_default_graph().scopes
    return scopes.changed(variable_creators=(*scopes.variable_creators, variable_creator))


class Variable(Operators, metaclass=_Creating):
    """A variable. It is a RefVariable, or a ResourceVariable if `use_resource` says so.

    It belongs to the top level of its graph, even when made in a cond or a loop. `caching_device` is a hint.
    """

    SaveSliceInfo = SaveSliceInfo
    _save_slice_info: Any = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if cls is Variable:
            asked = [kwargs.get("use_resource", args[11] if len(args) > 11 else None)]
            asked += [default() for default in reversed(DEFAULT_USES_RESOURCE)]
            cls = ResourceVariable if next((x for x in asked if x is not None), False) else RefVariable
        if replica := get_default_graph().scopes.replica:
            name = kwargs.get("name", args[5] if len(args) > 5 else None)
            return replica.variable(name, object.__new__(ResourceVariable if cls is RefVariable else cls))
        return object.__new__(cls)

    def __init__(
        self,
        initial_value: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        validate_shape: bool = True,
        caching_device: Any = None,
        name: str | None = None,
        variable_def: Any = None,
        dtype: Any = None,
        expected_shape: Any = None,
        import_scope: str | None = None,
        constraint: Callable[[Tensor], Tensor] | None = None,
        use_resource: bool | None = None,
        synchronization: VariableSynchronization | None = VariableSynchronization.AUTO,
        aggregation: VariableAggregation | None = VariableAggregation.NONE,
        shape: Any = None,
    ) -> None:
        if "initializer" in vars(self):  # Another replica has made it.
            return
        if constraint is not None and not callable(constraint):
            raise ValueError("The `constraint` argument must be a callable.")
        self.constraint = constraint
        self.synchronization = VariableSynchronization(synchronization or 0)
        self.aggregation = VariableAggregation(aggregation or 0)
        on_read = self.synchronization is VariableSynchronization.ON_READ
        self.trainable = not on_read if trainable is None else trainable
        if variable_def is not None:
            raise TypeError("Pass variable_def by its name.")
        if initial_value is None:
            raise ValueError("initial_value must be specified.")
        collections = [GraphKeys.GLOBAL_VARIABLES] if collections is None else collections
        if not isinstance(collections, list | tuple | set):
            raise ValueError(f"collections must be a list, tuple, or set. Got {collections!r}")

        graph = graph_of([initial_value])
        with graph.as_default(), graph.lifting(), name_scope(name, "Variable") as scope:
            called = callable(initial_value)
            with (
                name_scope("Initializer")
                if called or isinstance(self, ResourceVariable)
                else contextlib.nullcontext()
            ):
                value = convert_to_tensor(
                    initial_value() if called else initial_value, dtype, "initial_value"
                )
            value = initial_values.lifted(value, {})
            if value.op.region is not None:
                raise ValueError(
                    f"Initializer for variable {scope} is from inside a control-flow construct, "
                    "such as a loop or "
                    "conditional. When creating a variable there, use a lambda as the initializer."
                )
            value.shape.assert_is_compatible_with(expected_shape)
            if not value.shape.is_compatible_with(shape):
                raise ValueError(f"The initial value's shape {value.shape} is not compatible with {shape}.")
            if (
                validate_shape
                and shape is None
                and not value.shape.is_fully_defined()
                and isinstance(self, RefVariable)
            ):
                raise ValueError(f"initial_value must have a shape specified: {value}")
            self.initial_value = value
            if shape is None and (validate_shape or isinstance(self, ResourceVariable)):
                shape = value.shape
            self._declare(shape, value.dtype.base_dtype, scope, validate_shape)
        graph.attachments.setdefault(Variable, {})[self.op] = self
        trainables = [GraphKeys.TRAINABLE_VARIABLES] if self.trainable else []
        graph.add_to_collections([*collections, *trainables], self)

    @abc.abstractmethod
    def _declare(self, shape: Any, dtype: DType, scope: str, validate_shape: bool) -> None:
        """Set `_variable`, `initializer` and `_snapshot`."""

    _variable: Tensor
    _snapshot: Tensor
    initializer: Operation

    @classmethod
    def from_parts(
        cls,
        variable: Tensor,
        initializer: Operation,
        snapshot: Tensor,
        initial_value: Tensor | None,
        trainable: bool,
    ) -> Variable:
        """The variable whose ops are already in a graph."""
        self: Any = object.__new__(ResourceVariable if variable.dtype is dtypes.resource else RefVariable)
        self._variable, self.initializer, self._snapshot = variable, initializer, snapshot
        self.initial_value, self.trainable, self.constraint = initial_value, trainable, None
        self.synchronization, self.aggregation = VariableSynchronization.AUTO, VariableAggregation.NONE
        return variable.graph.attachments.setdefault(Variable, {}).setdefault(variable.op, self)

    def to_proto(self, export_scope: str | None = None) -> Any:
        """The VariableDef; None if the variable is outside `export_scope`."""
        from graphlift.frontend.serialization import collection_defs  # noqa: PLC0415 (protobuf is slow to load)

        return collection_defs.variable_to_proto(self, export_scope)

    @staticmethod
    def from_proto(variable_def: Any, import_scope: str | None = None) -> Variable:
        """The variable whose ops in the default graph a VariableDef names."""
        from graphlift.frontend.serialization import collection_defs  # noqa: PLC0415 (protobuf is slow to load)

        return collection_defs.variable_from_proto(variable_def, import_scope)

    @property
    def op(self) -> Operation:
        return self._variable.op

    @property
    def name(self) -> str:
        return self._variable.name

    @property
    def _shared_name(self) -> str:
        return self._variable.op.name

    @property
    def graph(self) -> Graph:
        return self._variable.graph

    @property
    def device(self) -> str:
        return self._variable.device

    @property
    def shape(self) -> TensorShape:
        return self._variable.shape

    @property
    @abc.abstractmethod
    def dtype(self) -> DType: ...

    @abc.abstractmethod
    def value(self) -> Tensor:
        """The tensor that stands for this variable in other ops."""

    @abc.abstractmethod
    def read_value(self) -> Tensor:
        """A new read, which follows the current control dependencies."""

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape."""
        self._variable.set_shape(shape)
        self._snapshot.set_shape(shape)

    def _ref(self) -> Tensor:
        return self._variable

    def _set_save_slice_info(self, save_slice_info: Any) -> None:
        self._save_slice_info = save_slice_info

    def _get_save_slice_info(self) -> Any:
        return self._save_slice_info

    def initialized_value(self) -> Tensor:
        """The value, or the initial value while there is none."""
        with self.graph.as_default(), self.graph.building(None):
            return cond(
                state.is_variable_initialized(self), self.read_value, lambda: self.initializer.inputs[1]
            )

    def eval(self, session: sessions.Runner | None = None) -> Any:
        """The value in `session`, or in the default session."""
        return sessions.run(self, None, session)

    def load(self, value: Any, session: sessions.Runner | None = None) -> None:
        """Set the value without adding an op to the graph."""
        sessions.run(self.initializer, {self.initializer.inputs[1]: value}, session)

    def _updated(self, update: Any, read_value: bool) -> Any:
        return update if read_value else update.op

    def assign(
        self, value: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Replace the value. Returns the new value, or just the op without `read_value`."""
        return self._updated(state.assign(self, value, None, use_locking, name), read_value)

    def assign_add(
        self, delta: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Add to the value."""
        return self._updated(state.assign_add(self, delta, use_locking, name), read_value)

    def assign_sub(
        self, delta: TensorLike, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Subtract from the value."""
        return self._updated(state.assign_sub(self, delta, use_locking, name), read_value)

    scatter_update = _sparse_update(state.scatter_update)
    scatter_add, scatter_sub = _sparse_update(state.scatter_add), _sparse_update(state.scatter_sub)
    scatter_mul, scatter_div = _sparse_update(state.scatter_mul), _sparse_update(state.scatter_div)
    scatter_min, scatter_max = _sparse_update(state.scatter_min), _sparse_update(state.scatter_max)
    batch_scatter_update = _sparse_update(batch_scatter_update)
    scatter_nd_update = _indexed_update(state.scatter_nd_update)
    scatter_nd_add, scatter_nd_sub = (
        _indexed_update(state.scatter_nd_add),
        _indexed_update(state.scatter_nd_sub),
    )

    def count_up_to(self, limit: int) -> Tensor:
        """Add 1 and give the old value, until that reaches `limit`."""
        return state.count_up_to(self, limit)

    def sparse_read(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """Some rows of the value."""
        return gather(self.value(), indices, name=name)

    def gather_nd(self, indices: TensorLike, name: str | None = None) -> Tensor:
        """The slices of the value that the rows of `indices` address."""
        return gather_nd(self.value(), indices, name=name)

    def __iter__(self) -> Iterator[Tensor]:
        raise TypeError("'Variable' object is not iterable.")

    def __repr__(self) -> str:
        return f"<tf.Variable '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    def _guarded_start(self) -> Tensor:
        return initial_values.guarded(
            self.initial_value, self.initial_value.graph.attachments.get(Variable, {})
        )


class RefVariable(Variable):
    """A variable that each consumer reads when it runs."""

    def _declare(self, shape: Any, dtype: DType, scope: str, validate_shape: bool) -> None:
        self._variable = state.VariableV2(shape=shape, dtype=dtype, name=scope)
        value = self._guarded_start()
        self.initializer = state.assign(self._variable, value, validate_shape).op
        self._snapshot = identity(self._variable, "read")

    @property
    def dtype(self) -> DType:
        return self._variable.dtype

    def value(self) -> Tensor:
        return self._snapshot

    def read_value(self) -> Tensor:
        return identity(self._variable, "read")

    def _as_graph_element(self) -> Tensor:
        return self._variable


class ResourceVariable(Variable):
    """A variable whose reads are ops, each of which keeps the value that it saw."""

    _update: Operation | None = None

    def _declare(self, shape: Any, dtype: DType, scope: str, validate_shape: bool) -> None:
        self._variable = state.VarHandleOp(shape=shape, dtype=dtype, shared_name=scope[:-1], name=scope)
        self.initializer = state.Assign(
            self._variable, self._guarded_start(), validate_shape=False, name="Assign"
        )
        self._snapshot = state.ReadVariableOp(self._variable, name="Read/ReadVariableOp")

    @property
    def handle(self) -> Tensor:
        return self._variable

    @property
    def op(self) -> Operation:
        return self._update or self._variable.op

    @property
    def dtype(self) -> DType:
        return self._variable.op.attrs["dtype"]

    def value(self) -> Tensor:
        with self.graph.control_dependencies([self._update] if self._update else []):
            return state.ReadVariableOp(self._variable)

    read_value = value

    @property
    def create(self) -> Operation:
        return self.initializer

    def is_initialized(self, name: str | None = None) -> Tensor:
        """Whether the variable has a value."""
        return state.is_variable_initialized(self, name)

    def _after(self, update: Operation) -> ResourceVariable:
        """This variable as it is once `update` has run."""
        if self._update is not None:
            update.control_inputs.append(self.graph.reach(self._update))
        later = copy.copy(self)
        later._update = update
        later._snapshot = later.value()
        return later

    def _as_graph_element(self) -> Tensor:
        return self._snapshot


def _to_tensor(variable: Variable, dtype: Any, name: str | None, as_ref: bool) -> Tensor:
    return variable._variable if as_ref else variable.value()


register_tensor_conversion_function(Variable, _to_tensor)
