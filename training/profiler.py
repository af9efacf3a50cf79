"""`tf.profiler.profile`, for what the graph alone tells: its parameters and its arithmetic."""

from __future__ import annotations

import dataclasses
import itertools
import re
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Self

from graphlift.formats import files
from graphlift.frontend import logs
from graphlift.frontend.graph.defining import shapes
from graphlift.frontend.graph.defining.flops import count_flops
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Operation
from graphlift.frontend.graph.scopes import get_default_graph

_TRAINABLE = "_trainable_variables"
_COMMON: dict[str, Any] = {
    "max_depth": 10000,
    "min_params": 0,
    "min_float_ops": 0,
    "order_by": "name",
    "account_type_regexes": [".*"],
    "output": "stdout",
}
_UNSET: dict[str, Any] = {
    "start_name_regexes": [".*"],
    "show_name_regexes": [".*"],
    "trim_name_regexes": [],
    "hide_name_regexes": [],
    "account_displayed_op_only": True,
    "dump_to_file": "",
    "min_bytes": 0,
    "min_micros": 0,
}
"""Options that can have no other value here."""
TRAINABLE_VARS_PARAMS_STAT_OPTIONS = (
    _COMMON | _UNSET | {"account_type_regexes": [_TRAINABLE], "select": ["params"]}
)
FLOAT_OPS_OPTIONS = _COMMON | _UNSET | {"min_float_ops": 1, "order_by": "float_ops", "select": ["float_ops"]}


def _setting(key: str) -> Any:
    def change(self: Any, value: Any) -> Any:
        self._options[key] = value
        return self

    return change


class ProfileOptionBuilder:
    """Changes a dictionary of options, one call after another."""

    def __init__(self, options: dict[str, Any] | None = None) -> None:
        self._options = dict(options or _COMMON | {"select": ["micros"]})

    trainable_variables_parameter = staticmethod(TRAINABLE_VARS_PARAMS_STAT_OPTIONS.copy)
    float_operation = staticmethod(FLOAT_OPS_OPTIONS.copy)
    with_max_depth, with_min_parameters = _setting("max_depth"), _setting("min_params")
    with_min_float_operations, with_accounted_types = (
        _setting("min_float_ops"),
        _setting("account_type_regexes"),
    )
    select, order_by = _setting("select"), _setting("order_by")

    def with_empty_output(self) -> Self:
        return _setting("output")(self, "none")

    def with_stdout_output(self) -> Self:
        return _setting("output")(self, "stdout")

    def with_file_output(self, outfile: str) -> Self:
        return _setting("output")(self, f"file:outfile={outfile}")

    def build(self) -> dict[str, Any]:
        return dict(self._options)


@dataclasses.dataclass
class Node:
    """A name scope, an op or a type of op. The totals include those of its children."""

    name: str
    parameters: int = 0
    float_ops: int = 0
    total_parameters: int = 0
    total_float_ops: int = 0
    children: list[Node] = dataclasses.field(default_factory=list)


_ORDERS: dict[str, Callable[[Node], Any]] = {
    "name": lambda x: x.name,
    "params": lambda x: -x.total_parameters,
    "float_ops": lambda x: -x.total_float_ops,
}


def _figures(graph: Graph, patterns: list[str]) -> Iterator[tuple[Operation, int, int]]:
    trainable, vague = {v.op for v in graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)}, 0
    for op in graph.get_operations():
        types = [op.type, *[_TRAINABLE] * (op in trainable)]
        if any(re.fullmatch(pattern, kind) for pattern in patterns for kind in types):
            try:
                yield (
                    op,
                    shapes.product(op.attrs["shape"]) or 0 if op in trainable else 0,
                    count_flops(op) or 0,
                )
            except ValueError:
                vague += 1
    if vague:
        logs.warning("%d ops no flops stats due to incomplete shapes.", vague)


def _tree(figures: Iterable[tuple[Operation, int, int]], by_type: bool) -> Node:
    nodes = {"": Node("_TFProfRoot")}
    for op, parameters, flops in figures:
        line = [nodes[""]]
        for name in [op.type] if by_type else itertools.accumulate(op.name.split("/"), "{}/{}".format):
            if name not in nodes:
                line[-1].children.append(nodes.setdefault(name, Node(name)))
            line.append(nodes[name])
        line[-1].parameters += parameters
        line[-1].float_ops += flops
        for node in line:
            node.total_parameters += parameters
            node.total_float_ops += flops
    return nodes[""]


def _totals(node: Node) -> dict[str, int]:
    return {"params": node.total_parameters, "float_ops": node.total_float_ops}


def _report(node: Node, options: dict[str, Any], depth: int = 0) -> Iterator[str]:
    """The lines that the options ask for. What they leave out is also taken from the node's children."""

    def is_shown(child: Node) -> bool:
        totals = _totals(child)
        is_large = all(totals[key] >= options[f"min_{key}"] for key in totals)
        return depth < options["max_depth"] and is_large and any(map(totals.get, options["select"]))

    shown = ", ".join(f"{_totals(node)[key]:,} {key}" for key in options["select"])
    yield f"{'  ' * depth}{node.name} ({shown})\n"
    node.children = sorted(filter(is_shown, node.children), key=_ORDERS[options["order_by"]])
    for child in node.children:
        yield from _report(child, options, depth + 1)


def _chain(root: Node) -> None:
    """In TensorFlow's view by type, each type is the only child of the one before it."""
    for parent, child in reversed(list(itertools.pairwise(root.children))):
        parent.children = [child]
        parent.total_parameters += child.total_parameters
        parent.total_float_ops += child.total_float_ops
    del root.children[1:]


def profile(
    graph: Graph | None = None, run_meta: Any = None, op_log: Any = None, cmd: str = "scope", options: Any = 0
) -> Node:
    """Count and print by name scope, or with `cmd="op"` by type. `run_meta` is a hint, as it stays empty."""
    options = _COMMON | (options or TRAINABLE_VARS_PARAMS_STAT_OPTIONS)
    refused = [
        key for key, value in options.items() if key not in (*_COMMON, "select") and value != _UNSET.get(key)
    ]
    refused += [key for key in (*options["select"], options["order_by"]) if key not in _ORDERS]
    refused += ["op_log"] * (op_log is not None) + [cmd] * (cmd not in ("scope", "op", "graph"))
    output, _, path = options["output"].partition(":outfile=")
    if refused := refused + [output] * (output not in ("stdout", "none", "file")):
        raise NotImplementedError(
            f"graphlift's tf.profiler counts parameters and operations, and has no {', '.join(refused)}. "
            "For times, use `graphlift run --profile`."
        )
    graph = graph or get_default_graph()
    if "float_ops" in options["select"] and any(op.type == "Vjp" for op in graph.get_operations()):
        logs.warning("The operations of gradients are not counted.")
    root = _tree(_figures(graph, options["account_type_regexes"]), cmd == "op")
    report = "".join(_report(root, options))
    if cmd == "op":
        _chain(root)
    if output == "file":
        files.atomic_write_string_to_file(path, report)
    print(report if output == "stdout" else "", end="")
    return root


def print_model_analysis(
    graph: Graph, run_meta: Any = None, op_log: Any = None, tfprof_cmd: str = "scope", tfprof_options: Any = 0
) -> Node:
    """`profile`, with the older names of its arguments."""
    return profile(graph, run_meta, op_log, tfprof_cmd, tfprof_options)
