"""The functions of a GraphDef's library, and the ops that call them: each call is built in place."""

from __future__ import annotations

import tomllib
from collections.abc import Callable, Iterator, Sequence
from importlib import resources
from typing import Any

from tensorboard.compat.proto.node_def_pb2 import NodeDef

from graphlift.frontend import dtypes
from graphlift.frontend.dtypes import DType
from graphlift.frontend.graph.defining.definition import DEFINITIONS
from graphlift.frontend.graph.nodes import Operation, Tensor
from graphlift.frontend.graph.scopes import control_dependencies
from graphlift.frontend.ops.array.shaping import reshape
from graphlift.frontend.ops.basic import cast, identity
from graphlift.frontend.ops.control.basics import no_op
from graphlift.frontend.ops.control.cond import cond
from graphlift.frontend.ops.control.loops import while_loop
from graphlift.frontend.serialization.foreign.forms import RENAMED, translates
from graphlift.frontend.serialization.foreign.frames import Ref
from graphlift.frontend.tensor_shape import TensorShape

OUTPUT_NAMES = {
    op_type: names.split()
    for types, names in tomllib.loads(
        resources.files(__package__).joinpath("outputs.toml").read_text()
    ).items()
    for op_type in types.split()
}


def called_functions(node: Any) -> Iterator[str]:
    """The names in a node's attributes that may be those of functions."""
    for value in node.attr.values():
        yield from (f.name for f in [value.func, *value.list.func] if f.name)


def _offset(node: Any, output: str) -> int:
    """Where the tensors of a named output start among all those of a node."""
    definition = DEFINITIONS.get(node.op) or DEFINITIONS.get(RENAMED.get(node.op, ""))
    results, names = definition.results if definition else (), OUTPUT_NAMES.get(node.op, [output])
    if output not in names or (len(results) > 1 and node.op not in OUTPUT_NAMES):
        raise NotImplementedError(f"A function uses the output '{output}' of a {node.op}, which is not known")
    lengths = [1] * names.index(output)
    for i, result in enumerate(results[: len(lengths)]):
        if result.form == "list":
            lengths[i] = node.attr[result.count].i
        elif result.form == "Each":
            lengths[i] = len(node.attr[result.type].list.type)
    return sum(lengths)


class Function:
    """A FunctionDef. Calling it builds its nodes, through `assemble`, and gives its results."""

    def __init__(
        self, proto: Any, library: dict[str, Any], assemble: Callable[[list[Any], dict[Ref, Any]], Any]
    ) -> None:
        self.proto, self._library, self._assemble = proto, library, assemble
        self._nodes = {node.name: node for node in proto.node_def}
        self.parameter_types = [DType(arg.type) for arg in proto.signature.input_arg]

    def _input(self, name: str) -> str:
        """`node:output:index` as a GraphDef has it."""
        source, _, rest = name.partition(":")
        output, _, index = rest.partition(":")
        if not rest or source not in self._nodes:
            return name
        node = self._nodes[source]
        if node.op in self._library:
            return (
                f"{source}:{[arg.name for arg in self._library[node.op].signature.output_arg].index(output)}"
            )
        return f"{source}:{_offset(node, output) + int(index or 0)}"

    def __call__(self, *arguments: Any) -> list[Any]:
        signature, nodes = self.proto.signature, []
        if [x.dtype.base_dtype for x in arguments] != self.parameter_types:
            raise ValueError(f"The function '{signature.name}' takes {self.parameter_types}")
        for node in self.proto.node_def:
            nodes.append(copy := NodeDef())
            copy.CopyFrom(node)
            copy.input[:] = map(self._input, node.input)
        given = {(arg.name, 0): x for arg, x in zip(signature.input_arg, arguments)}
        assembly = self._assemble(nodes, given)
        results = [assembly.result(self._input(self.proto.ret[arg.name])) for arg in signature.output_arg]
        effects = [assembly.ops[name] for name in self.proto.control_ret.values() if name in assembly.ops]
        with control_dependencies(effects):
            return [x if not effects or _is_handle(x) else identity(x) for x in results] or [no_op()]


def _is_handle(x: Any) -> bool:
    return x.dtype is dtypes.resource


def _truth(x: Tensor) -> Tensor:
    return reshape(cast(x, dtypes.bool), []) if x.static.shape != () else cast(x, dtypes.bool)


def _outputs(results: Sequence[Any], count: int) -> list[Any]:
    """What stands for a call that has `count` outputs, and that has effects even if it has none."""
    return list(results) if count else [x if isinstance(x, Operation) else x.op for x in results]


_CALL = (
    "(args: Each[Tin], *, Tout: list[dtype], f: region, config: str = '', config_proto: str = '', "
    "executor_type: str = '')"
)
_IF = (
    "If(pred: Tcond, args: Each[Tin], *, Tout: list[dtype], then_branch: region, "
    "else_branch: region, output_shapes: list[shape] = [])"
)
_WHILE = (
    "While(args: Each[T], *, cond: region, body: region, output_shapes: list[shape] = [], "
    "parallel_iterations: int = 10)"
)


@translates(f"PartitionedCall{_CALL}", f"StatefulPartitionedCall{_CALL}")
def _call(args: list[Tensor], *, f: Function) -> list[Any]:
    return f(*args)


@translates(_IF, f"Stateless{_IF}")
def _if(
    pred: Tensor, args: list[Tensor], *, then_branch: Function, else_branch: Function, Tout: Any
) -> list[Any]:
    results = cond(_truth(pred), lambda: then_branch(*args), lambda: else_branch(*args), strict=True)
    return _outputs(results, len(Tout))


@translates(_WHILE, f"Stateless{_WHILE}")
def _while(args: list[Tensor], *, cond: Function, body: Function) -> list[Any]:
    # Handles go round unchanged, so the loop uses them from outside.
    carried = [i for i, x in enumerate(args) if not _is_handle(x)]

    def complete(values: Sequence[Tensor]) -> list[Tensor]:
        given = dict(zip(carried, values))
        return [given.get(i, x) for i, x in enumerate(args)]

    def step(*values: Tensor) -> list[Tensor]:
        results = body(*complete(values))
        if any(_is_handle(x) and x is not y for x, y in zip(args, results)):
            raise NotImplementedError(f"The loop body '{body.proto.signature.name}' changes a handle")
        return [results[i] for i in carried]

    test = lambda *values: _truth(cond(*complete(values))[0])
    loose = [TensorShape(None)] * len(carried)
    return complete(while_loop(test, step, [args[i] for i in carried], loose, return_same_structure=True))
