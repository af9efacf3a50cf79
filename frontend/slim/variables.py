"""Model variables, and finding and setting variables by name."""

from __future__ import annotations

import functools
import inspect
import itertools
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np

from graphlift.frontend import dtypes
from graphlift.frontend.graph import scopes
from graphlift.frontend.graph.devices import DeviceSpec
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.ops.basic import placeholder
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.slim.arg_scope import add_arg_scope
from graphlift.frontend.variables.partitioned import PartitionedVariable
from graphlift.frontend.variables.scope import VariableScope, arguments, get_variable, get_variable_scope
from graphlift.frontend.variables.variable import Variable, VariableAggregation, VariableSynchronization


@add_arg_scope
def variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool = True,
    collections: Any = None,
    caching_device: Any = None,
    device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    use_resource: bool | None = None,
    synchronization: Any = VariableSynchronization.AUTO,
    aggregation: Any = VariableAggregation.NONE,
) -> Any:
    """`get_variable` on `device`. A `custom_getter` is called in its stead, not around it."""
    request = arguments(locals(), "name", "device", "custom_getter")
    request["collections"] = [*{*([GraphKeys.GLOBAL_VARIABLES] if collections is None else collections)}]
    getter = (
        functools.partial(custom_getter, reuse=get_variable_scope().reuse) if custom_getter else get_variable
    )
    with scopes.device(device or ""):
        return getter(name, **request)


_PARAMETERS = inspect.signature(variable).parameters


@add_arg_scope
def model_variable(
    name: str, shape: Any = None, dtype: Any = dtypes.float32, *args: Any, **kwargs: Any
) -> Any:
    """A `variable` that also joins MODEL_VARIABLES."""
    given = inspect.signature(variable).bind(name, shape, dtype, *args, **kwargs).arguments
    collections = [*(given.get("collections") or ()), GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES]
    given = {key: p.default for key, p in _PARAMETERS.items()} | given
    return variable(**given | {"collections": collections})


def model_getter(**renamed: str) -> Callable[..., Any]:
    """A custom getter that makes model variables, and gives some another last part of their name."""

    def custom_getter(getter: Any, name: str, **request: Any) -> Any:
        scope, slash, last = name.rpartition("/")
        request = {key: value for key, value in request.items() if key in _PARAMETERS}
        return model_variable(scope + slash + renamed.get(last, last), custom_getter=getter, **request)

    return custom_getter


def get_variable_collections(variables_collections: Any, name: str) -> Any:
    """The collections for the variable `name`: its entry in a dict, or a list that serves all."""
    return (
        variables_collections.get(name) if isinstance(variables_collections, dict) else variables_collections
    )


def collect_variables(variables_collections: Any, name: str, *variables: Any) -> None:
    """Add variables, or their parts, to the collections for `name` that lack them. None is skipped."""
    parts = [
        part
        for v in variables
        if v is not None
        for part in (v if isinstance(v, PartitionedVariable) else [v])
    ]
    for key in get_variable_collections(variables_collections, name) or ():
        members = scopes.get_collection_ref(key)
        members += [part for part in parts if part not in members]


def add_model_variable(var: Any) -> None:
    """Add a variable to MODEL_VARIABLES, once."""
    collect_variables([GraphKeys.MODEL_VARIABLES], "", var)


def _untrained(key: str) -> Callable[..., Variable]:
    def make(
        initial_value: Any, validate_shape: bool = True, name: Any = None, use_resource: Any = None
    ) -> Variable:
        return Variable(initial_value, False, [key], validate_shape, name=name, use_resource=use_resource)  # type: ignore[abstract]

    make.__doc__ = f"A variable that is not trained, in the collection `{key}`."
    return make


local_variable, global_variable = (
    _untrained(GraphKeys.LOCAL_VARIABLES),
    _untrained(GraphKeys.GLOBAL_VARIABLES),
)


def get_variables(
    scope: Any = None, suffix: str | None = None, collection: str = GraphKeys.GLOBAL_VARIABLES
) -> list[Any]:
    """The variables whose names start with the pattern `scope`, and end with the pattern `suffix`."""
    scope = scope.name if isinstance(scope, VariableScope) else scope
    if suffix is not None:
        scope = f"{scope or ''}.*{suffix}{'' if ':' in suffix else ':'}"
    return scopes.get_collection(collection, scope)


get_model_variables, get_local_variables, get_trainable_variables = (
    functools.partial(get_variables, collection=key)
    for key in (GraphKeys.MODEL_VARIABLES, GraphKeys.LOCAL_VARIABLES, GraphKeys.TRAINABLE_VARIABLES)
)


def get_variables_by_suffix(suffix: str, scope: Any = None) -> list[Any]:
    """The variables whose names end with `suffix`."""
    return get_variables(scope, suffix)


def get_variables_by_name(given_name: str, scope: Any = None) -> list[Any]:
    """The variables whose name, without its scopes, is `given_name`."""
    return get_variables(scope, f"/{given_name}:|^{given_name}:")


def get_unique_variable(var_op_name: str) -> Any:
    """The variable of exactly this name."""
    for found in get_variables():
        if found.op.name == var_op_name:
            return found
    raise ValueError(f"Couldn't find variable {var_op_name}")


def get_variables_to_restore(include: Any = None, exclude: Any = None) -> list[Any]:
    """The variables under the scopes `include` (by default all), less those under the scopes `exclude`."""
    for label, given in (("include", include), ("exclude", exclude)):
        if not isinstance(given, list | tuple | None):
            raise TypeError(f"{label} is provided but is not a list or a tuple.")
    dropped = {v for scope in exclude or () for v in get_variables(scope)}
    wanted = [None] if include is None else include
    return [v for scope in wanted for v in get_variables(scope) if v not in dropped]


def filter_variables(
    var_list: Iterable[Any],
    include_patterns: Any = None,
    exclude_patterns: Any = None,
    reg_search: bool = True,
) -> list[Any]:
    """The variables whose names have one of the first patterns, if any are given, and none of the second."""

    def fits(v: Any, patterns: Any) -> bool:
        return any((re.search if reg_search else re.match)(pattern, v.name) for pattern in patterns)

    included = [v for v in var_list if include_patterns is None or fits(v, include_patterns)]
    return [v for v in included if not fits(v, exclude_patterns or ())]


def get_variable_full_name(var: Any) -> str:
    """A variable's name in a checkpoint, which for a part is that of the whole."""
    return var._save_slice_info.full_name if var._save_slice_info else var.op.name


def fed_assignment(pairs: Iterable[tuple[Any, Any]]) -> tuple[Operation, dict[Any, Any]]:
    """An op that gives each variable its value, and the feeds that keep the values out of the graph."""
    feeds, assignments = {}, []
    for var, value in pairs:
        source = placeholder(var.dtype.base_dtype, var.shape, f"placeholder/{var.op.name}")
        feeds[source] = np.reshape(value, var.shape.as_list())
        assignments.append(var.assign(source))
    return group(*assignments), feeds


def assign_from_values(var_names_to_values: Mapping[str, Any]) -> tuple[Operation, dict[Any, Any]]:
    """An op that sets the variables so named, and its feeds."""
    pairs = []
    for name, value in var_names_to_values.items():
        found = get_variables(name)
        found = [v for v in found if name in (v.name, v.op.name)] or found
        if len(found) != 1:
            raise ValueError(f"Variable {name} wasn't found, or is not unique: {len(found)} names start so")
        pairs.append((found[0], value))
    return fed_assignment(pairs)


def assign_from_values_fn(var_names_to_values: Mapping[str, Any]) -> Callable[[Any], Any]:
    """A function of a session that sets the variables so named."""
    op, feeds = assign_from_values(var_names_to_values)
    return lambda session: session.run(op, feeds)


class VariableDeviceChooser:
    """A device function that deals variables out among the tasks of a job."""

    def __init__(
        self,
        num_tasks: int = 0,
        job_name: str = "ps",
        device_type: str = "CPU",
        device_index: int = 0,
        replica: Any = None,
    ) -> None:
        self._spec = DeviceSpec(job_name if num_tasks else None, replica, None, device_type, device_index)
        self._tasks = itertools.cycle(range(num_tasks))

    def __call__(self, op: Any) -> str:
        return self._spec.replace(task=next(self._tasks, None)).to_string()
