"""Operation and Tensor: the nodes and the edges of a graph."""

from __future__ import annotations

import functools
import linecache
import sys
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from graphlift.formats.errors import OperatorNotAllowedInGraphError
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph import rewiring, sessions
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.definition import OpDef
from graphlift.frontend.graph.defining.shapes import Operand
from graphlift.frontend.graph.operators import Operators
from graphlift.frontend.tensor_shape import TensorShape, to_sizes

if TYPE_CHECKING:
    from graphlift.frontend.graph.graph import Graph
    from graphlift.frontend.graph.regions import Region

TensorLike = Any
"""A Tensor, a Variable, or anything else that `convert_to_tensor` accepts."""

_OWN_MODULES = ("graphlift.", "contextlib")


@functools.cache
def _is_own(module: object) -> bool:
    return str(module).startswith(_OWN_MODULES)


def _user_line() -> tuple[str, int, str]:
    """The innermost line of the stack that is not graphlift's own."""
    frame = sys._getframe(1)
    while frame.f_back is not None and _is_own(frame.f_globals.get("__name__")):
        frame = frame.f_back
    return frame.f_code.co_filename, frame.f_lineno, frame.f_code.co_name


class Tensor(Operators):
    """One output of an Operation."""

    def __init__(self, op: Operation, value_index: int, static: Operand) -> None:
        self.op = op
        self.value_index = value_index
        self.static = static
        self.dtype: DType = static.dtype
        self._consumers: list[Operation] = []

    @property
    def name(self) -> str:
        return f"{self.op.name}:{self.value_index}"

    @property
    def graph(self) -> Graph:
        return self.op.graph

    @property
    def device(self) -> str:
        return self.op.device

    @property
    def shape(self) -> TensorShape:
        return TensorShape(self.static.shape)

    _shape = shape

    def _shape_as_list(self) -> list[int | None] | None:
        return None if self.static.shape is None else list(self.static.shape)

    def _shape_tuple(self) -> shapes.Shape:
        return self.static.shape

    def set_shape(self, shape: Any) -> None:
        """Add to what is known of the shape. Nothing checks the claim at run time."""
        try:
            self.static.shape = shapes.merge(self.static.shape, to_sizes(shape))
        except ValueError as error:
            raise ValueError(
                f"Shapes {self.shape} and {TensorShape(shape)} are not compatible: {error}"
            ) from None

    def consumers(self) -> list[Operation]:
        """The ops that take this tensor as an input."""
        return list(self._consumers)

    def eval(self, feed_dict: Any = None, session: sessions.Runner | None = None) -> Any:
        """The value in `session`, or in the default session."""
        return sessions.run(self, feed_dict, session)

    def __bool__(self) -> bool:
        raise OperatorNotAllowedInGraphError(
            "Using a `tf.Tensor` as a Python `bool` is not allowed. Test `t is not None` for "
            "presence, and use tf.cond for a choice that depends on the value. graphlift has no AutoGraph, "
            "so that holds under tf.function too."
        )

    def __copy__(self) -> Tensor:
        return self

    def __repr__(self) -> str:
        return f"<tf.Tensor '{self.name}' shape={self.shape} dtype={self.dtype.name}>"

    def __str__(self) -> str:
        shape = f", shape={self.shape}" if self.shape else ""
        device = self.device and f", device={self.device}"
        return f'Tensor("{self.name}"{shape}, dtype={self.dtype.name}{device})'


class Operation:
    """One node of a graph. Made by `Graph.add`."""

    def __init__(
        self,
        graph: Graph,
        definition: OpDef,
        name: str,
        inputs: Sequence[Tensor],
        attrs: dict[str, Any],
        control_inputs: list[Operation],
        region: Region | None,
    ) -> None:
        self.graph = graph
        self.definition = definition
        self.type = definition.type
        self.name = name
        self.inputs: list[Tensor] = list(inputs)
        self.attrs = attrs
        self.control_inputs = control_inputs
        self.region = region
        """The body of a cond, loop or function that holds this op; None at the top level."""
        self.outputs: list[Tensor] = []
        self.device = ""
        self.origin = _user_line()
        self.annotations: dict[str, Any] = {}
        """Attributes whose names start with an underscore, and which do not change what is computed."""
        self._id = 0

    def add_output(self, static: Operand) -> Tensor:
        self.outputs.append(Tensor(self, len(self.outputs), static))
        return self.outputs[-1]

    def _set_device(self, device: Any) -> None:
        self.device = device if isinstance(device, str) else device.to_string()

    def _update_input(self, index: int, tensor: Tensor) -> None:
        rewiring.replace_inputs([(self, index, tensor)])

    def _add_control_inputs(self, ops: Iterable[Operation]) -> None:
        rewiring.add_control_inputs(self, ops)

    def _add_control_input(self, op: Operation) -> None:
        self._add_control_inputs([op])

    def _remove_all_control_inputs(self) -> None:
        self.control_inputs = []

    @property
    def _outputs(self) -> list[Tensor]:
        return self.outputs

    def values(self) -> tuple[Tensor, ...]:
        """The outputs."""
        return tuple(self.outputs)

    @property
    def op_def(self) -> OpDef:
        return self.definition

    @property
    def regions(self) -> list[Region]:
        """The bodies that this op runs."""
        found: list[Region] = []
        for name in self.definition.region_attrs:
            found += self.attrs[name] if self.definition.attrs[name].is_list else [self.attrs[name]]
        return found

    def constant_inputs(self) -> list[int]:
        """The positions of the inputs whose values the rule needs while tracing."""
        wanted = self.definition.constant
        chosen = set(wanted(self) if callable(wanted) else wanted)
        operands = self.definition.flat_operands(self.attrs) if chosen else ()
        return [i for i, arg in enumerate(operands) if arg.name in chosen or i in chosen]

    def get_attr(self, name: str) -> Any:
        """An attribute, in the form that TensorFlow gives it: bytes for strings, and lists."""
        if name not in self.attrs and name not in self.annotations:
            raise ValueError(f"Operation '{self.name}' has no attr named '{name}'.")
        value = self.attrs.get(name, self.annotations.get(name))
        declared = self.definition.attrs.get(name)
        if declared is not None and declared.kind in ("shape", "tensor"):
            message = self.node_def.attr[name]
            return list(message.list.shape) if declared.is_list else getattr(message, declared.kind)

        def plain(entry: Any) -> Any:
            return entry.encode(errors="surrogateescape") if isinstance(entry, str) else entry

        return [plain(entry) for entry in value] if type(value) is tuple else plain(value)

    @property
    def node_def(self) -> Any:
        from graphlift.frontend.graph.node_defs import node_def  # noqa: PLC0415 (protobuf is slow to load)

        return node_def(self)

    def colocation_groups(self) -> list[bytes]:
        """The names of the ops that this one was asked to share a device with."""
        return [group.encode() for group in self.annotations.get("_class", [f"loc:@{self.name}"])]

    @property
    def traceback(self) -> list[tuple[str, int, str, str]]:
        """The user's line that built this op, as a stack of one frame."""
        path, line, function = self.origin
        return [(path, line, function, linecache.getline(path, line).strip())]

    def describe_origin(self) -> str:
        path, line, function, text = self.traceback[0]
        return f'  File "{path}", line {line}, in {function}' + (text and f"\n    {text}")

    def run(self, feed_dict: Any = None, session: sessions.Runner | None = None) -> None:
        """Run this op in `session`, or in the default session."""
        sessions.run(self, feed_dict, session)

    def __repr__(self) -> str:
        return f"<tf.Operation '{self.name}' type={self.type}>"

    def __str__(self) -> str:
        return str(self.node_def)
