"""What Keras keeps globally: its settings, each graph's learning phase, and its session."""

from __future__ import annotations

import collections
import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from graphlift.frontend import dtypes, nest
from graphlift.frontend.graph import sessions
from graphlift.frontend.graph.convert import is_tensor
from graphlift.frontend.graph.scopes import (
    control_dependencies,
    get_default_graph,
    graph_of,
    init_scope,
    name_scope,
    reset_default_graph,
)
from graphlift.frontend.ops.basic import cast, placeholder, placeholder_with_default
from graphlift.frontend.ops.control.basics import group
from graphlift.frontend.ops.control.cond import smart_cond
from graphlift.frontend.ops.state import assign, is_variable_initialized
from graphlift.frontend.variables.variable import ResourceVariable

_SETTINGS: dict[str, Any] = {
    "floatx": "float32",
    "epsilon": 1e-7,
    "data_format": "channels_last",
    "session": None,
    "manual": False,
}
_PHASE, _UNCHECKED, _SETTERS = object(), object(), object()
LAYER_NAMES = object()
"""The key under which a graph counts the default names of its layers."""


def _setting(key: str, *allowed: Any) -> tuple[Any, Any]:
    def read() -> Any:
        return _SETTINGS[key]

    def write(value: Any) -> None:
        if allowed and value not in allowed:
            raise ValueError(f"Unknown {key}: {value}. Choose from {allowed}.")
        _SETTINGS[key] = value

    return read, write


floatx, set_floatx = _setting("floatx", "float16", "float32", "float64")
epsilon, set_epsilon = _setting("epsilon")
image_data_format, set_image_data_format = _setting("data_format", "channels_last", "channels_first")
set_session, manual_variable_initialization = _setting("session")[1], _setting("manual")[1]


def backend() -> str:
    """The name that programs test for."""
    return "tensorflow"


def get_uid(prefix: str = "") -> int:
    """How many times this prefix has been asked for in the default graph, this time included."""
    counts = get_default_graph().attachments.setdefault(get_uid, collections.Counter())
    counts[prefix] += 1
    return counts[prefix]


def reset_uids() -> None:
    """Number the names of layers from the start again."""
    for key in (get_uid, LAYER_NAMES):
        get_default_graph().attachments.pop(key, None)


def clear_session() -> None:
    """Start a new default graph, and forget Keras's session."""
    reset_default_graph()
    set_session(None)


def learning_phase() -> Any:
    """Whether layers are training: what was set, or else a tensor that is false unless it is fed."""
    kept = get_default_graph().attachments
    if kept.get(_PHASE) is None:
        with init_scope(), name_scope(""):
            kept[_PHASE] = placeholder_with_default(False, (), "keras_learning_phase")
    return kept[_PHASE]


def phase_so_far() -> Any:
    """The learning phase if it has been set or asked for in the default graph, and otherwise None."""
    return get_default_graph().attachments.get(_PHASE)


def set_learning_phase(value: Any) -> None:
    """Fix the phase, for the layers that are called from now on."""
    if value not in (0, 1):
        raise ValueError("Expected learning phase to be 0 or 1.")
    get_default_graph().attachments[_PHASE] = value


@contextlib.contextmanager
def learning_phase_scope(value: Any) -> Iterator[None]:
    """`set_learning_phase` for the length of a block."""
    kept, before = get_default_graph().attachments, phase_so_far()
    set_learning_phase(value)
    try:
        yield
    finally:
        kept[_PHASE] = before


def is_training(training: Any) -> Any:
    """The `training` argument of a layer, as a bool or a tensor of one."""
    training = learning_phase() if training is None else training
    return cast(training, dtypes.bool) if is_tensor(training) else bool(training)


def in_train_phase(x: Any, alt: Any, training: Any = None) -> Any:
    """`x` while training, and otherwise `alt`. Either may be a function."""
    branches: Any = [branch if callable(branch) else lambda branch=branch: branch for branch in (x, alt)]
    return smart_cond(is_training(training), *branches)


def in_test_phase(x: Any, alt: Any, training: Any = None) -> Any:
    """`alt` while training, and otherwise `x`."""
    return in_train_phase(alt, x, training)


def variable(
    value: Any, dtype: Any = None, name: str | None = None, constraint: Any = None, **options: Any
) -> Any:
    """A resource variable, which Keras's session initializes when it is next used."""
    made = ResourceVariable(value, dtype=dtype or floatx(), name=name, constraint=constraint, **options)
    made.graph.attachments.setdefault(_UNCHECKED, []).append(made)
    return made


def get_session(op_input_list: Iterable[Any] = ()) -> Any:
    """The default session, or else Keras's own, after it has initialized Keras's new variables."""
    session = sessions.get_default_session()
    if session is None:
        graph = graph_of(op_input_list)
        if _SETTINGS["session"] is None or _SETTINGS["session"].graph is not graph:
            set_session(sessions.OPENERS[-1](graph))
        session = _SETTINGS["session"]
    if not _SETTINGS["manual"] and (new := session.graph.attachments.pop(_UNCHECKED, None)):
        with session.graph.as_default(), init_scope():
            ready = session.run([is_variable_initialized(var) for var in new])
        session.run([var.initializer for var, done in zip(new, ready) if not done])
    return session


def batch_get_value(tensors: Any) -> list[Any]:
    """The values of tensors or variables in Keras's session."""
    return get_session(tensors).run(tensors) if tensors else []


def get_value(x: Any) -> Any:
    """The value of a tensor or a variable in Keras's session."""
    return batch_get_value([x])[0] if is_tensor(x) else x


def batch_set_value(tuples: Any) -> None:
    """Set each variable to its value in Keras's session."""
    pairs, feeds, writes = list(tuples), {}, []
    for var, value in pairs:
        setters = var.graph.attachments.setdefault(_SETTERS, {})
        if var not in setters:
            with var.graph.as_default(), init_scope():
                given = placeholder(var.dtype.base_dtype, var.shape)
                setters[var] = given, assign(var, given).op
        feeds[setters[var][0]] = np.asarray(value)
        writes.append(setters[var][1])
    if pairs:
        get_session([var for var, _ in pairs]).run(writes, feeds)


def set_value(x: Any, value: Any) -> None:
    """Set a variable in Keras's session."""
    batch_set_value([(x, value)])


def function(inputs: Any, outputs: Any, updates: Any = None, name: str | None = None) -> Any:
    """A function that feeds `inputs`, computes `outputs`, and then applies ops or (variable, value) pairs."""
    with control_dependencies(nest.flatten(outputs)[:1]):
        after = group(
            [assign(*update) if isinstance(update, tuple) else update for update in updates or ()], name=name
        )
    keys = nest.flatten(inputs)

    def run(values: Any) -> Any:
        given = (
            nest.flatten_up_to(inputs, values, check_types=False) if nest.is_sequence(inputs) else [values]
        )
        feeds = {key: value for key, value in zip(keys, given) if is_tensor(key) and value is not None}
        return get_session([after]).run([outputs, after], feeds)[0]

    return run
