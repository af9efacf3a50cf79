"""`graphlift export`: compiles a saved graph, and checks the result against that graph."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.formats.file_systems import open_binary
from graphlift.frontend.export.outputs import ClassificationOutput, Endpoint, PredictOutput, RegressionOutput
from graphlift.frontend.graph.convert import convert_to_tensor
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.keys import GraphKeys
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.ops import state
from graphlift.frontend.serialization import signatures
from graphlift.lowering.pure import NotPure
from graphlift.runtime.session import Session
from graphlift.training.export.loading import Model
from graphlift.training.export.samples import sample
from graphlift.training.export.writing import write_export
from graphlift.training.saved_model import layout, loader
from graphlift.training.saved_model.artefacts import GRAPH_DEF, SAVED_MODEL, graph_ends, read_artefact
from graphlift.training.saved_model.confinement import ancestors, check_confined

_BATCHES = (1, 3)
_REPEATS = 20
"""A graph with random ops is compared by value if it gives the same this many times."""
_TOLERANCES = {2: 2e-2, 4: 1e-4}
"""By the bytes of a float, relative to the largest entry of an output."""
_SHAPE = re.compile(r"\s*((\d+|\?|-1|None)\s*(,\s*|$))*")


def _tensor(graph: Graph, name: str) -> Tensor:
    try:
        tensor = graph.get_tensor_by_name(name if ":" in name else f"{name}:0")
    except KeyError:
        raise ValueError(
            f"The graph has no tensor '{name}'; `graphlift show` lists its likely ends"
        ) from None
    return state.ReadVariableOp(tensor) if state.is_resource(tensor) else convert_to_tensor(tensor)


def _input(graph: Graph, text: str) -> Tensor:
    """The tensor that `NAME` or `NAME=?,28,28` names, with that shape."""
    name, has_shape, sizes = text.partition("=")
    tensor, sizes = _tensor(graph, name), sizes.strip("[]() ")
    if not _SHAPE.fullmatch(sizes):
        raise ValueError(f"Cannot read the shape in '{text}'. Write it as in NAME=?,28,28")
    if has_shape:
        tensor.set_shape([int(n) if n.isdecimal() else None for n in sizes.replace(",", " ").split()])
    return tensor


def _key(tensor: Tensor) -> str:
    return tensor.name.removesuffix(":0")


def _stated_endpoint(signature: Any) -> Endpoint:
    inputs, outputs = signatures.signature_tensors(signature)
    if signatures.is_valid_signature(signature) and signature.method_name != signatures.PREDICT_METHOD_NAME:
        is_regression = signature.method_name == signatures.REGRESS_METHOD_NAME
        return Endpoint(
            inputs, RegressionOutput(*outputs.values()) if is_regression else ClassificationOutput(**outputs)
        )
    return Endpoint(inputs, PredictOutput(outputs))


def _named_endpoint(graph: Graph, given: Sequence[Tensor], names: Sequence[str]) -> Endpoint:
    """From the named outputs to the given inputs, and to any other placeholders that they need."""
    outputs = {name.removesuffix(":0"): _tensor(graph, name) for name in names}
    needed = [op.outputs[0] for op in ancestors(outputs.values(), given) if op.type == "Placeholder"]
    return Endpoint({_key(x): x for x in [*given, *needed]}, PredictOutput(outputs))


def _difference(label: str, got: Any, want: Any, by_value: bool) -> float:
    """The largest difference, relative to the largest entry. Raises ValueError if it is too large."""
    got, want = np.asarray(got), np.asarray(want)
    if got.shape != want.shape:
        raise ValueError(f"{label} has the shape {got.shape} in the export, but {want.shape} in the graph")
    if not by_value or np.array_equal(got, want):
        return 0.0
    if want.dtype.kind not in "fcV":
        raise ValueError(f"{label} differs between the export and the graph")
    tolerance, finite = _TOLERANCES[min(want.dtype.itemsize, 4)], np.isfinite(want)
    got, want = got.astype(complex), want.astype(complex)
    scale = max(np.abs(want[finite]).max(initial=0), 1e-30)
    gap = float(np.abs(got[finite] - want[finite]).max(initial=0) / scale)
    if not (gap <= tolerance and np.array_equal(got[~finite], want[~finite], equal_nan=True)):
        raise ValueError(
            f"{label} differs between the export and the graph, by {gap:.2g} of its largest entry"
        )
    return gap


def _read_samples(path: str) -> dict[str, np.ndarray]:
    with open_binary(path) as stream:
        try:
            return {
                key: x.astype(object) if x.dtype.kind in "SU" else x for key, x in np.load(stream).items()
            }
        except Exception as error:  # NumPy and zipfile raise many classes.
            raise ValueError(f"{path} is not an .npz file of plain arrays: {error}") from None


def _compare(
    session: Session, model: Model, name: str, endpoint: Endpoint, samples: Mapping[str, np.ndarray]
) -> str:
    signature = endpoint.output.as_signature_def(endpoint.inputs)
    inputs, outputs = signatures.signature_tensors(signature, session.graph)
    draws = any(call["random_keys"] for call in model.manifest["signatures"][name]["calls"])
    is_random = False
    random, gaps = np.random.default_rng(0), [0.0]
    own = {key: samples[key] for key in inputs if key in samples}
    for batch in [len(x) for x in own.values() if x.ndim][:1] or _BATCHES:
        values = {key: own[key] if key in own else sample(random, x, batch) for key, x in inputs.items()}
        feeds = {inputs[key]: value for key, value in values.items()}
        try:
            want = session.run(outputs, feeds)
        except errors.OpError as error:
            raise ValueError(
                f"The graph does not take the sample inputs for '{name}', so the export cannot be checked. "
                f"Give inputs that it takes with --samples. It said: {error.message}"
            ) from None
        got = model[name](values)
        for again in (session.run(outputs, feeds) for _ in range(_REPEATS * draws)):
            is_random |= not all(np.array_equal(again[key], want[key]) for key in outputs)
        gaps += [_difference(f"'{key}' of '{name}'", got[key], want[key], not is_random) for key in outputs]
    verdict = (
        "random, so only shapes were compared" if is_random else f"agrees with the graph to {max(gaps):.1g}"
    )
    return f"{name}({', '.join(inputs)}) -> {', '.join(outputs)}: {verdict}"


def convert(
    path: str,
    out: str,
    inputs: Sequence[str] = (),
    outputs: Sequence[str] = (),
    tags: Sequence[str] | None = None,
    samples: str | None = None,
) -> list[str]:
    """Write the compiled export of what `path` holds. Gives a line on how each signature agrees."""
    artefact, arrays = read_artefact(path), _read_samples(samples) if samples else {}
    with Session(graph=Graph()) as session:
        graph, meta = session.graph, artefact.load(session, tags)
        init_op = None
        if artefact.kind == SAVED_MODEL:
            init_op = loader.get_init_op(meta)
            graph.clear_collection(GraphKeys.ASSET_FILEPATHS)
            for name, asset in loader.get_asset_tensors(artefact.path, meta).items():
                tensor = graph.get_tensor_by_name(name)
                tensor.op.attrs["value"] = np.array(os.fsencode(asset), object)
                graph.add_to_collection(GraphKeys.ASSET_FILEPATHS, tensor)
        else:
            tables = [
                op
                for op in graph.get_operations()
                if op.type.startswith(("InitializeTable", "LookupTableImport"))
            ]
            graph.get_collection_ref(GraphKeys.TABLE_INITIALIZERS)[:] = tables
            check_confined(tables, [])
            session.run(tables)

        given = [_input(graph, text) for text in inputs]
        stated = meta.signature_def.keys() - {layout.INIT_OP_SIGNATURE_KEY, layout.TRAIN_OP_SIGNATURE_KEY}
        if stated and not outputs:
            endpoints = {name: _stated_endpoint(meta.signature_def[name]) for name in sorted(stated)}
            if unused := [
                x.name for x in given if all(x not in e.inputs.values() for e in endpoints.values())
            ]:
                raise ValueError(f"No signature takes {', '.join(unused)}. Give --output too, to make one.")
        elif outputs or artefact.kind == GRAPH_DEF:
            ends = outputs or graph_ends(meta.graph_def)[1]
            endpoints = {signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY: _named_endpoint(graph, given, ends)}
        else:
            raise ValueError(f"{path} has no signature. Name what to compute with --output.")

        lines: list[str] = []

        def check(folder: str) -> None:
            with Model(folder, use_source=False) as model:
                if unknown := arrays.keys() - {key for name in model for key in model[name].inputs}:
                    raise ValueError(
                        f"{samples} holds {', '.join(sorted(unknown))}, which no signature takes"
                    )
                lines.extend(_compare(session, model, name, e, arrays) for name, e in endpoints.items())

        tag_set = list(meta.meta_info_def.tags) or [signatures.SERVING]
        try:
            write_export(out, session, endpoints, tag_sets=[tag_set], init_op=init_op, check=check)
        except NotPure as error:  # No line of the user's built an imported op.
            raise ValueError(error.problem) from None
    return lines
