"""The variable that counts training steps."""

from __future__ import annotations

import logging
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.ops.state import assign_add
from graphlift.frontend.variables.initializers import Zeros
from graphlift.frontend.variables.scope import get_variable
from graphlift.frontend.variables.variable import Variable, VariableAggregation


def global_step(sess: Any, global_step_tensor: Any) -> int:
    """The step's value in `sess`."""
    return int(sess.run(global_step_tensor))


def assert_global_step(global_step_tensor: Any) -> None:
    """Raise TypeError unless this is a scalar integer variable or tensor."""
    step = global_step_tensor
    if not isinstance(step, Variable | Tensor):
        raise TypeError(f'Existing "global_step" must be a Variable or Tensor: {step}.')
    if not step.dtype.base_dtype.is_integer:
        raise TypeError(f'Existing "global_step" does not have integer type: {step.dtype}')
    if step.shape.ndims != 0 and step.shape.is_fully_defined():
        raise TypeError(f'Existing "global_step" is not scalar: {step.shape}')


def get_global_step(graph: Graph | None = None) -> Any:
    """The one entry of the GLOBAL_STEP collection, or else the tensor "global_step:0", or else None."""
    graph = graph or get_default_graph()
    found = graph.get_collection(GraphKeys.GLOBAL_STEP)
    if len(found) > 1:
        logging.getLogger("tensorflow").error("Multiple tensors in global_step collection.")
        return None
    try:
        step = found[0] if found else graph.get_tensor_by_name("global_step:0")
    except KeyError:
        return None
    assert_global_step(step)
    return step


def create_global_step(graph: Graph | None = None) -> Variable:
    """Make the step: an int64 zero, in the current variable scope. The graph must not have one."""
    graph = graph or get_default_graph()
    if get_global_step(graph) is not None:
        raise ValueError('"global_step" already exists.')
    with graph.as_default(), graph.name_scope(None):
        return get_variable(
            GraphKeys.GLOBAL_STEP,
            [],
            dtypes.int64,
            Zeros(),
            trainable=False,
            collections=[GraphKeys.GLOBAL_VARIABLES, GraphKeys.GLOBAL_STEP],
            aggregation=VariableAggregation.ONLY_FIRST_REPLICA,
        )


def get_or_create_global_step(graph: Graph | None = None) -> Any:
    """The graph's step, which is made if there is none."""
    step = get_global_step(graph)
    return create_global_step(graph) if step is None else step


def global_step_read(graph: Graph | None = None) -> Tensor | None:
    """The step as it is before any `increment_global_step` of the same run; None if there is no step."""
    graph = graph or get_default_graph()
    step = get_global_step(graph)
    if step is not None and global_step_read not in graph.attachments:
        with graph.as_default(), graph.control_dependencies(None), graph.name_scope(f"{step.op.name}/"):
            # Adding makes a copy: a fetch of a ref variable itself shows the end of the run.
            graph.attachments[global_step_read] = step + 0
    return graph.attachments.get(global_step_read)


def increment_global_step(increment: int, graph: Graph | None = None) -> Any:
    """The step after `increment` is added to it."""
    step = get_global_step(graph)
    if step is None:
        raise ValueError("Global step tensor should be created by tf.train.get_or_create_global_step first.")
    with step.graph.control_dependencies([global_step_read(step.graph)]):
        return assign_add(step, increment)
