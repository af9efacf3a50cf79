"""The table of a graph's shared variables, by full name: what `get_variable` finds and adds to."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.scopes import (
    add_to_collection,
    get_default_graph,
    init_scope,
    model_scope,
    name_scope,
)
from graphlift.frontend.tensor_shape import TensorShape
from graphlift.frontend.variables.initializers import GlorotUniform, PartitionInfo, Zeros
from graphlift.frontend.variables.partitioned import PartitionedVariable, checked_partitions, part_bounds
from graphlift.frontend.variables.variable import (
    DEFAULT_USES_RESOURCE,
    Variable,
    VariableAggregation,
    VariableSynchronization,
)


class _ReuseMode(enum.Enum):
    AUTO_REUSE = 1


AUTO_REUSE = _ReuseMode.AUTO_REUSE
"""As `reuse`: share a variable if it exists, and make it otherwise."""

_resource_by_default = False


def enable_resource_variables() -> None:
    """Make new variables resource variables, unless they ask otherwise."""
    global _resource_by_default
    _resource_by_default = True


def disable_resource_variables() -> None:
    """Make new variables ref variables, unless they ask otherwise."""
    global _resource_by_default
    _resource_by_default = False


def resource_variables_enabled() -> bool:
    """Whether new variables are resource variables by default."""
    return _resource_by_default


DEFAULT_USES_RESOURCE.insert(0, resource_variables_enabled)


def accepts(function: Callable[..., Any], keyword: str) -> bool:
    """Whether `function` can be given this keyword argument."""
    parameters = inspect.signature(function).parameters
    return keyword in parameters or any(p.kind is p.VAR_KEYWORD for p in parameters.values())


def initial_value(
    name: str, initializer: Any, shape: TensorShape, dtype: DType, part: PartitionInfo | None = None
) -> tuple[Any, DType | None]:
    """The `initial_value` and `dtype` arguments of a Variable that `initializer` fills."""
    if initializer is None:
        if dtype.is_complex:
            raise ValueError(f"An initializer for variable {name} of {dtype.name} is required")
        initializer = GlorotUniform() if dtype.is_floating else Zeros()
    if not callable(initializer):
        return initializer, None
    if inspect.isclass(initializer):
        initializer = initializer()
    if shape.is_fully_defined():
        extra = {"partition_info": part} if accepts(initializer, "partition_info") else {}
        return (lambda: initializer(shape.as_list(), dtype=dtype, **extra)), dtype
    try:
        inspect.signature(initializer).bind()
    except TypeError:
        raise ValueError(
            f"Shape of a new variable ({name}) must be fully defined, but instead was {shape}."
        ) from None
    return initializer, None


def _check_shared(name: str, found: Any, shape: TensorShape, dtype: DType, reuse: Any) -> None:
    if reuse is False:
        raise ValueError(
            f"Variable {name} already exists, disallowed. "
            "Did you mean to set reuse=True or reuse=tf.AUTO_REUSE in VarScope?"
        )
    problem = f"Trying to share variable {name}, but specified"
    if not shape.is_compatible_with(found.shape):
        raise ValueError(f"{problem} shape {shape} and found shape {found.shape}.")
    if not dtype.is_compatible_with(found.dtype):
        raise ValueError(f"{problem} dtype {dtype.name} and found dtype {found.dtype.name}.")


class VariableStore:
    """The variables that `get_variable` has made in one graph."""

    def __init__(self) -> None:
        self._vars: dict[str, Any] = {}
        self._partitioned_vars: dict[str, PartitionedVariable] = {}

    def get_variable(self, name: str, shape: Any = None, custom_getter: Any = None, **request: Any) -> Any:
        """The variable of this full name, by way of `custom_getter` if there is one."""
        if custom_getter is not None and not callable(custom_getter):
            raise ValueError(f"Passed a custom_getter which is not callable: {custom_getter}")
        request["shape"] = shape
        if request.get("trainable") is None:
            request["trainable"] = request.get("synchronization") != VariableSynchronization.ON_READ
        if isinstance(request.get("dtype"), DType):
            request["dtype"] = request["dtype"].base_dtype
        if custom_getter is None:
            return self._find_or_make(name, **request)
        getter = self._find_or_make
        if not accepts(custom_getter, "constraint"):  # Getters older than that argument do not name it.
            getter = functools.partial(getter, constraint=request.pop("constraint", None))
        return custom_getter(getter=getter, name=name, **request)

    def _find_or_make(
        self,
        name: str,
        shape: Any = None,
        dtype: Any = dtypes.float32,
        initializer: Any = None,
        regularizer: Any = None,
        reuse: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        validate_shape: bool = True,
        use_resource: bool | None = None,
        constraint: Any = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
    ) -> Any:
        is_value = initializer is not None and not callable(initializer)
        if is_value and shape is not None and partitioner is None:
            raise ValueError("If initializer is a constant, do not specify shape.")
        shape, dtype = TensorShape(shape), dtypes.as_dtype(dtype)
        is_split = partitioner is not None and shape.ndims != 0
        if is_split and not callable(partitioner):
            raise ValueError(f"Partitioner must be callable, but received: {partitioner}")

        found = self._vars.get(name, self._partitioned_vars.get(name))
        if found is not None:
            if is_split and name in self._vars:
                raise ValueError(f"A partitioner was provided, but an unpartitioned variable {name} exists.")
            if not is_split and name not in self._vars and reuse is not True:
                raise ValueError(f"No partitioner was provided, but a partitioned variable {name} exists.")
            _check_shared(name, found, shape, dtype, reuse)
            if is_split and checked_partitions(partitioner, found.shape, dtype) != found._get_partitions():
                raise ValueError(f"Trying to reuse partitioned variable {name} with other partitions.")
            return found
        if reuse is True:
            raise ValueError(
                f"Variable {name} does not exist, or was not created with tf.get_variable(). "
                "Did you mean to set reuse=tf.AUTO_REUSE in VarScope?"
            )

        make = functools.partial(
            self._make,
            regularizer=regularizer,
            trainable=trainable,
            collections=collections,
            caching_device=caching_device,
            validate_shape=validate_shape,
            use_resource=_resource_by_default if use_resource is None else use_resource,
            constraint=constraint,
            synchronization=synchronization,
            aggregation=aggregation,
        )
        if not is_split:
            return make(name, *initial_value(name, initializer, shape, dtype))
        with init_scope():
            if is_value:
                initializer = convert_to_tensor(initializer)
                shape, dtype = shape.merge_with(initializer.shape), initializer.dtype.base_dtype
            if not shape.is_fully_defined():
                raise ValueError(
                    f"Shape of a new partitioned variable ({name}) must be fully defined, not {shape}."
                )
            partitions, whole, parts = checked_partitions(partitioner, shape, dtype), shape.as_list(), []
            for index, (offset, sizes) in enumerate(part_bounds(whole, partitions)):
                box = tuple(slice(start, start + size) for start, size in zip(offset, sizes))
                with name_scope(f"{name}/part_{index}/PartitionedInitializer/"):
                    source, info = initializer[box] if is_value else initializer, PartitionInfo(whole, offset)
                value = initial_value(name, source, TensorShape(sizes), dtype, info)
                parts.append(make(f"{name}/part_{index}", *value))
                parts[-1]._set_save_slice_info(Variable.SaveSliceInfo(name, whole, offset, sizes))
        self._partitioned_vars[name] = PartitionedVariable(name, shape, dtype, parts, partitions)
        return self._partitioned_vars[name]

    def _make(self, name: str, value: Any, dtype: DType | None, regularizer: Any, **options: Any) -> Any:
        variable = self._vars[name] = Variable(value, name=name, dtype=dtype, **options)  # type: ignore[abstract]
        if regularizer:
            with model_scope(), name_scope(f"{name}/Regularizer/"):
                loss = regularizer(variable)
            if loss is not None:
                add_to_collection(GraphKeys.REGULARIZATION_LOSSES, loss)
        return variable


def default_store() -> VariableStore:
    """The store of the default graph."""
    return get_default_graph().attachments.setdefault(VariableStore, VariableStore())
