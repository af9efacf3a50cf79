"""The loop of training steps within a shard, and the ways by which values leave it and the shards."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any

from graphlift.frontend import dtypes
from graphlift.frontend.graph.convert import constant
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.regions import Region
from graphlift.frontend.graph.scopes import get_default_graph
from graphlift.frontend.ops.array.gathering import gather
from graphlift.frontend.ops.control import tensor_array_ops
from graphlift.frontend.ops.control.basics import with_dependencies
from graphlift.frontend.ops.control.loop_ops import While


class StepLoop:
    """A loop of `count` turns, at most `capacity`. Build into `body`, say what to keep, and then `close`.

    `while_loop` will not do: what leaves this loop is known only once the model has been built in it.
    """

    def __init__(self, count: Tensor, capacity: Tensor) -> None:
        self._graph, self._count, self._capacity = get_default_graph(), count, capacity
        self._test, self.body = Region(self._graph, "condition"), Region(self._graph, "loop")
        self._initial = [constant(0, name="first_turn")]
        self._test.add_parameter(Operand(dtypes.int32, ()), "turn")
        self.turn = self.body.add_parameter(Operand(dtypes.int32, ()), "turn")

    def _carry(self, value: Tensor, size: Any, index: Any) -> Tensor:
        """Write `value` into an array that the loop carries, and give the array after the write."""
        self._initial.append(empty := tensor_array_ops.Reserve(size, dtype=value.dtype.base_dtype))
        self._test.add_parameter(empty.static)
        array = self.body.add_parameter(empty.static)
        with self._graph.building(self.body):
            options: Any = {"listed": False, "dynamic_size": False, "element_shape": value.static.shape}
            return tensor_array_ops.Write(array, index, value, **options)

    def close(self, step: Any, each: Sequence[Tensor], last: Sequence[Tensor]) -> tuple[Tensor, list[Tensor]]:
        """The number of turns taken, each of which runs `step`, and every turn's values of `each`.

        Afterwards any tensor of the body stands outside for its last value. That costs least for `last`.
        """
        graph, test, body = self._graph, self._test, self.body
        last = list(dict.fromkeys(last))
        written = [self._carry(x, self._capacity, self.turn) for x in each]
        written += [self._carry(x, 1, 0) for x in last]
        with graph.building(test):
            test.results = [(test.parameters[0] < self._count) & (test.parameters[0] < self._capacity)]
        with graph.building(body):
            body.results = [with_dependencies([step], self.turn) + 1, *written]
        captures = list(dict.fromkeys(test.captures() + body.captures()))
        types = [x.dtype for x in self._initial]
        loop = While.build(self._initial, captures, cond=test, body=body, Tout=types, name="steps")
        While.definition.reopen(loop)  # type: ignore[misc]
        arrays = [
            tensor_array_ops.Stack(array, element_shape=x.static.shape)
            for x, array in zip([*each, *last], loop.outputs[1:])
        ]
        self._last = {x: gather(array, 0) for x, array in zip(last, arrays[len(each) :])}
        self._turns = loop.outputs[0]
        body.escape = functools.cache(self._escape)
        return self._turns, arrays[: len(each)]

    def _escape(self, node: Tensor | Operation) -> Tensor:
        if isinstance(node, Operation):
            raise ValueError(
                f"Cannot run '{node.name}' by itself, as it is in the loop of the shards' steps."
            )
        with self._graph.building(self.body.parent):
            found = (
                self._last[node] if node in self._last else gather(self.body.export(node), self._turns - 1)
            )
        found.set_shape(node.shape)
        return found


def _is_for_host(tensor: Tensor) -> bool:
    op = tensor.op
    return op.region is not None and op.definition.host and not op.regions and tensor.dtype.on_host


def device_sources(tensor: Tensor, region: Region) -> list[Tensor]:
    """The tensors of `region` from which the host makes a summary."""
    if _is_for_host(tensor):
        return [source for x in tensor.op.inputs for source in device_sources(x, region)]
    return [tensor] if tensor.op.region is region else []


def outside(node: Tensor | Operation) -> Any:
    """What stands at the top level for a node of the shards: the first shard's value in the last step.

    A shard cannot make strings, so a summary is made anew from the values that it describes.
    """
    graph = node.graph
    if isinstance(node, Operation) or not _is_for_host(node):
        return graph.reach(node)
    op, inputs = node.op, [outside(x) for x in node.op.inputs]
    return graph.add(op.definition, inputs, dict(op.attrs), graph.unique_name(op.name)).outputs[
        node.value_index
    ]
