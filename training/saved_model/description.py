"""`graphlift show`: the signatures, shapes and variables of an artefact, as text. No graph is built."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from graphlift.formats.checkpoint import open_checkpoint
from graphlift.formats.tensor_proto import from_shape_proto
from graphlift.frontend.dtypes import DType, string
from graphlift.frontend.graph import node_defs
from graphlift.frontend.graph.defining.shapes import Shape
from graphlift.frontend.ops.state import VARIABLE_TYPES
from graphlift.frontend.serialization.importer import unsupported_ops
from graphlift.frontend.serialization.signatures import tensor_names
from graphlift.training.export import manifest
from graphlift.training.saved_model import layout, loader
from graphlift.training.saved_model.artefacts import Artefact, graph_ends

_MOST_ENDS = 20
Row = Sequence[str]


def _dtype(enum: int) -> str:
    try:
        return DType(enum).base_dtype.name
    except TypeError:
        return "?"


def _shape(shape: Shape) -> str:
    return "unknown" if shape is None else f"[{', '.join('?' if n is None else str(n) for n in shape)}]"


def _table(title: str, rows: Sequence[Row], indent: str = "") -> Iterator[str]:
    if rows:
        yield f"{indent}{title}:"
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row in rows:
        yield f"{indent}  " + "  ".join(cell.ljust(width) for cell, width in zip(row, widths)).rstrip()


def _node_row(node: Any) -> Row:
    stated = node.attr[node_defs.SHAPES].list.shape[:1] if node_defs.SHAPES in node.attr else []
    shapes = (
        [node.attr["shape"].shape]
        if node.op.startswith(("Placeholder", "Var")) and "shape" in node.attr
        else stated
    )
    dtype = _dtype(node.attr["dtype"].type) if "dtype" in node.attr else node.op
    return node.name, dtype, _shape(from_shape_proto(shapes[0])) if shapes else ""


def _tensor_rows(infos: Mapping[str, Any]) -> list[Row]:
    return [
        (key, _dtype(x.dtype), _shape(from_shape_proto(x.tensor_shape)), " ".join(tensor_names(x)))
        for key, x in sorted(infos.items())
    ]


def _ends(graph_def: Any) -> Iterator[str]:
    nodes, (inputs, outputs) = {node.name: node for node in graph_def.node}, graph_ends(graph_def)
    optional = [
        n for n in graph_def.node if n.op == "PlaceholderWithDefault" and n.attr["dtype"].type != int(string)
    ]
    yield from _table("Inputs", [_node_row(nodes[name]) for name in inputs])
    yield from _table("Inputs with defaults", list(map(_node_row, optional)))
    more = f" (the first {_MOST_ENDS} of {len(outputs)})" * (len(outputs) > _MOST_ENDS)
    yield from _table(f"Likely outputs{more}", [_node_row(nodes[name]) for name in outputs[:_MOST_ENDS]])


def _graph(meta: Any) -> Iterator[str]:
    info, graph_def = meta.meta_info_def, meta.graph_def
    tags = f" with tags {','.join(info.tags)}" if info.tags else ""
    writer = f", written by TensorFlow {info.tensorflow_version}" if info.tensorflow_version else ""
    yield f"Graph{tags}: {len(graph_def.node)} nodes{writer}"
    keys = sorted(meta.signature_def.keys() - {layout.INIT_OP_SIGNATURE_KEY, layout.TRAIN_OP_SIGNATURE_KEY})
    for key in keys:
        signature = meta.signature_def[key]
        yield f"Signature {key} ({signature.method_name or 'no method'})"
        yield from _table("Inputs", _tensor_rows(signature.inputs), "  ")
        yield from _table("Outputs", _tensor_rows(signature.outputs), "  ")
    if not keys:
        yield from _ends(graph_def)
    yield from _table("Assets", [[asset.filename] for asset in loader.asset_definitions(meta)])
    yield from _table("Ops that graphlift cannot import", list(unsupported_ops(graph_def).items()))


def _variables(artefact: Artefact) -> Iterator[str]:
    if artefact.checkpoint is None:
        nodes = [node for meta in artefact.meta_graphs[:1] for node in meta.graph_def.node]
        variables = [node for node in nodes if node.op in ("Variable", *VARIABLE_TYPES)]
        yield from _table("Variables (no checkpoint holds their values)", list(map(_node_row, variables)))
        return
    with open_checkpoint(artefact.checkpoint) as reader:
        stored = sorted(reader.tensors.items())
    total = sum(math.prod(x.shape) for _, x in stored)
    rows = [(name, _dtype(x.enum), _shape(x.shape)) for name, x in stored]
    yield from _table(f"Variables ({len(stored)}, with {total:,} values)", rows)


def _compiled(directory: str) -> list[str]:
    found = manifest.read_manifest(directory)
    platforms, version = ", ".join(found["platforms"]), found["format_version"]
    return [f"compiled export, format {version}, by JAX {found['jax_version']} for {platforms}"] + [
        f"  {name}: {len(entry['calls'])} compiled; on the host: {' '.join(entry['host_ops']) or 'nothing'}"
        for name, entry in found["signatures"].items()
    ]


def describe(artefact: Artefact) -> list[str]:
    """The lines to print. A file's control characters are escaped, so that they cannot drive a terminal."""
    sections = [
        [f"{artefact.kind} {artefact.path}"],
        _compiled(artefact.path) if manifest.is_compiled(artefact.path) else [],
        *map(_graph, artefact.meta_graphs),
        _variables(artefact),
    ]
    lines = [line for section in map(list, sections) if section for line in ["", *section]][1:]
    return [line if line.isprintable() else repr(line)[1:-1] for line in lines]
