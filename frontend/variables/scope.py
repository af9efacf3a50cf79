"""Variable scopes, which give `get_variable` its prefix, its defaults and its leave to share."""

from __future__ import annotations

import contextlib
import copy
import functools
import inspect
import itertools
import threading
from collections.abc import Callable, Iterator
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph import scopes
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.variables.partitioned import PartitionedVariable
from graphlift.frontend.variables.scope_names import TakenNames
from graphlift.frontend.variables.store import AUTO_REUSE, VariableStore, default_store
from graphlift.frontend.variables.variable import (
    DEFAULT_USES_RESOURCE,
    VariableAggregation,
    VariableSynchronization,
)


def _setter(setting: str) -> Callable[[Any, Any], None]:
    def set_default(self: Any, value: Any) -> None:
        setattr(self, setting, value)

    set_default.__doc__ = f"Change the scope's default `{setting}`."
    return set_default


class VariableScope:
    """A prefix for variables' names, with the defaults for the variables that are made under it."""

    def __init__(
        self,
        reuse: Any,
        name: str = "",
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Any = None,
        name_scope: str = "",
        dtype: Any = dtypes.float32,
        use_resource: bool | None = None,
        constraint: Any = None,
    ) -> None:
        # Programs write to `_reuse` and `_name`, for want of a public way to undo them.
        self._reuse, self._name, self.original_name_scope = reuse, name, name_scope
        self.initializer, self.regularizer, self.constraint = initializer, regularizer, constraint
        self.caching_device, self.partitioner, self.custom_getter = caching_device, partitioner, custom_getter
        self.dtype, self.use_resource = dtype, use_resource

    set_initializer, set_regularizer = _setter("initializer"), _setter("regularizer")
    set_caching_device, set_partitioner = _setter("caching_device"), _setter("partitioner")
    set_custom_getter, set_dtype = _setter("custom_getter"), _setter("dtype")
    set_use_resource = _setter("use_resource")

    @property
    def name(self) -> str:
        return self._name

    @property
    def reuse(self) -> Any:
        return self._reuse

    def reuse_variables(self) -> None:
        """From now on, share existing variables and make none."""
        self._reuse = True

    def get_collection(self, name: str) -> list[Any]:
        """The entries of a collection that lie under this scope."""
        return scopes.get_collection(name, self.name and self.name + "/")

    def trainable_variables(self) -> list[Any]:
        """The trainable variables under this scope."""
        return self.get_collection(GraphKeys.TRAINABLE_VARIABLES)

    def global_variables(self) -> list[Any]:
        """The global variables under this scope."""
        return self.get_collection(GraphKeys.GLOBAL_VARIABLES)

    def local_variables(self) -> list[Any]:
        """The local variables under this scope."""
        return self.get_collection(GraphKeys.LOCAL_VARIABLES)

    def _full_name(self, name: str) -> str:
        return f"{self.name}/{name}" if self.name else name

    def get_variable(
        self,
        var_store: VariableStore,
        name: str,
        shape: Any = None,
        dtype: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        reuse: Any = None,
        trainable: bool | None = None,
        collections: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        validate_shape: bool = True,
        use_resource: bool | None = None,
        custom_getter: Any = None,
        constraint: Any = None,
        synchronization: Any = VariableSynchronization.AUTO,
        aggregation: Any = VariableAggregation.NONE,
    ) -> Any:
        """`get_variable` in this scope and in `var_store`."""
        request = arguments(locals(), "var_store", "name")
        request |= {key: getattr(self, key) for key in (*_SETTINGS, "reuse") if request[key] is None}
        with scopes.name_scope(None):
            if dtype is not None and initializer is not None and not callable(initializer):
                request["initializer"] = convert_to_tensor(initializer)
                found = request["initializer"].dtype.base_dtype
                if found != dtypes.as_dtype(dtype).base_dtype:
                    raise ValueError(f"Initializer type '{found}' and explicit dtype '{dtype}' don't match.")
            return var_store.get_variable(self._full_name(name), **request)


_SETTINGS = (
    "initializer",
    "regularizer",
    "caching_device",
    "partitioner",
    "custom_getter",
    "dtype",
    "use_resource",
    "constraint",
)


def arguments(local_names: dict[str, Any], *without: str) -> dict[str, Any]:
    """A function's arguments, to be passed on by name, from the `locals()` of its first line."""
    return {key: value for key, value in local_names.items() if key not in ("self", "__class__", *without)}


class _ThreadState(threading.local):
    """The scope that one thread is in, and the scope names that `default_name` must avoid."""

    def __init__(self) -> None:
        self.current = VariableScope(False)
        self.taken = TakenNames()


def _state() -> _ThreadState:
    attachments = scopes.get_default_graph().attachments
    return attachments.get(_ThreadState) or attachments.setdefault(_ThreadState, _ThreadState())


def get_variable_scope() -> VariableScope:
    """The current variable scope."""
    return _state().current


DEFAULT_USES_RESOURCE.append(lambda: get_variable_scope().use_resource)


def unused_name(prefix: str) -> str:
    """`prefix`, with a suffix if the current scope has had an inner scope of that name."""
    state = _state()
    names = (f"{prefix}_{number}" if number else prefix for number in itertools.count())
    return next(name for name in names if state.current._full_name(name) not in state.taken)


def _chained(inner: Callable[..., Any], outer: Callable[..., Any]) -> Callable[..., Any]:
    def custom_getter(getter: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        return inner(functools.partial(outer, getter), *args, **kwargs)

    return custom_getter


@contextlib.contextmanager
def pure_variable_scope(
    name_or_scope: str | VariableScope, reuse: Any = None, old_name_scope: str | None = None, **settings: Any
) -> Iterator[VariableScope]:
    """`variable_scope` without a name scope."""
    state = _state()
    outer = state.current
    if isinstance(name_or_scope, VariableScope):  # A jump: nothing comes from the scope that is left.
        scope = copy.copy(name_or_scope)
    else:
        scope = copy.copy(outer)
        scope._name = outer._full_name(name_or_scope)
        scope.original_name_scope = name_or_scope if old_name_scope is None else old_name_scope
    scope._reuse = reuse or scope.reuse
    if settings.get("custom_getter") is not None and scope.custom_getter is not None:
        settings["custom_getter"] = _chained(settings["custom_getter"], scope.custom_getter)
    vars(scope).update({key: value for key, value in settings.items() if value is not None})
    state.current = scope
    try:
        with state.taken.entered(scope.name, isinstance(name_or_scope, VariableScope)):
            yield scope
    finally:
        state.current = outer


class variable_scope:
    """Within the block, `get_variable` prefixes names with this scope's and takes these defaults.

    A string opens a scope inside the current one, and a VariableScope returns to that scope. With None,
    `default_name` is made unique. `reuse` holds for all scopes inside. `caching_device` is a hint.
    """

    def __init__(
        self,
        name_or_scope: str | VariableScope | None,
        default_name: str | None = None,
        values: Any = None,
        initializer: Any = None,
        regularizer: Any = None,
        caching_device: Any = None,
        partitioner: Any = None,
        custom_getter: Any = None,
        reuse: Any = None,
        dtype: Any = None,
        use_resource: bool | None = None,
        constraint: Any = None,
        auxiliary_name_scope: bool = True,
    ) -> None:
        self._settings = {key: value for key, value in locals().items() if key in _SETTINGS}
        if default_name is None and name_or_scope is None:
            raise TypeError("If default_name is None then name_or_scope is required")
        if reuse not in (True, False, None, AUTO_REUSE):
            raise ValueError("The reuse parameter must be True or False or None.")
        if not isinstance(auxiliary_name_scope, bool):
            raise TypeError(f"The auxiliary_name_scope must be `True` or `False`, not {auxiliary_name_scope}")
        self._target, self._default_name = name_or_scope, default_name or ""
        self._reuse = reuse if reuse is AUTO_REUSE else bool(reuse)
        self._graph = scopes.graph_of(values) if values else None
        self._opens_name_scope = auxiliary_name_scope
        self._open: list[contextlib.ExitStack] = []

    def __enter__(self) -> VariableScope:
        target = self._target
        if not isinstance(target, str | VariableScope | None):
            raise TypeError("VariableScope: name_or_scope must be a string or VariableScope.")
        if target is None and self._reuse:
            raise ValueError("reuse=True cannot be used without a name_or_scope")
        label = target.name.rpartition("/")[2] if isinstance(target, VariableScope) else target
        label = self._default_name if label is None else label
        with contextlib.ExitStack() as stack:
            if self._graph is not None:
                stack.enter_context(self._graph.as_default())
            prefix = None
            if not self._opens_name_scope:
                prefix = scopes.get_name_scope() and scopes.get_name_scope() + "/"
            elif label:
                prefix = stack.enter_context(scopes.name_scope(label))
            target = unused_name(label) if target is None else target
            scope = stack.enter_context(pure_variable_scope(target, self._reuse, prefix, **self._settings))
            self._open.append(stack.pop_all())
        return scope

    def __exit__(self, *_: object) -> None:
        self._open.pop().close()


def variable_op_scope(
    values: Any,
    name_or_scope: str | VariableScope | None,
    default_name: str | None = None,
    initializer: Any = None,
    regularizer: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    custom_getter: Any = None,
    reuse: Any = None,
    dtype: Any = None,
    use_resource: bool | None = None,
    constraint: Any = None,
) -> variable_scope:
    """`variable_scope`, with the older order of arguments."""
    return variable_scope(**locals())


def get_variable(
    name: str,
    shape: Any = None,
    dtype: Any = None,
    initializer: Any = None,
    regularizer: Any = None,
    trainable: bool | None = None,
    collections: Any = None,
    caching_device: Any = None,
    partitioner: Any = None,
    validate_shape: bool = True,
    use_resource: bool | None = None,
    custom_getter: Any = None,
    constraint: Any = None,
    synchronization: Any = VariableSynchronization.AUTO,
    aggregation: Any = VariableAggregation.NONE,
) -> Any:
    """A new variable of this name in the current scope, or the existing one if the scope reuses."""
    return get_variable_scope().get_variable(default_store(), **locals())


def get_local_variable(*args: Any, **kwargs: Any) -> Any:
    """`get_variable` for a variable that is neither trained nor saved."""
    request = _GET_VARIABLE.bind(*args, **kwargs).arguments
    collections = [*(request.get("collections") or ()), GraphKeys.LOCAL_VARIABLES]
    request.update(trainable=False, collections=collections)
    return get_variable(**request)


_GET_VARIABLE = inspect.signature(get_variable)
get_local_variable.__signature__ = _GET_VARIABLE.replace(  # type: ignore[attr-defined]
    parameters=[
        p.replace(default=False) if p.name == "trainable" else p for p in _GET_VARIABLE.parameters.values()
    ]
)


def no_regularizer(_: Any) -> None:
    """As `regularizer`: exempts a variable from its scope's regularizer."""


def create_partitioned_variables(
    shape: Any,
    slicing: Any,
    initializer: Any,
    dtype: Any = dtypes.float32,
    trainable: bool = True,
    collections: Any = None,
    name: str | None = None,
    reuse: Any = None,
) -> list[Any]:
    """The parts of a variable that is cut into `slicing[i]` pieces along axis `i`."""
    with variable_scope(name, "PartitionedVariable", reuse=reuse) as scope, scopes.name_scope(None):
        whole: PartitionedVariable = default_store().get_variable(
            scope.name,
            shape=shape,
            dtype=dtype,
            initializer=initializer,
            regularizer=scope.regularizer,
            reuse=scope.reuse,
            trainable=trainable,
            collections=collections,
            partitioner=lambda **_: slicing,
            use_resource=scope.use_resource,
        )
    return list(whole)
