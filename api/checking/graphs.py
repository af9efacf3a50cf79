"""Finds the ops of a saved graph that cannot be imported."""

import os
import re
from collections.abc import Iterator
from typing import Any

from graphlift.checking import reference
from graphlift.checking.findings import OP, OUT_OF_SCOPE, Finding, Problem
from graphlift.formats import files
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.serialization.importer import import_graph_def, unsupported_ops
from graphlift.training.saved_model.artefacts import read_artefact


def _problems(graph_def: Any) -> Iterator[Problem]:
    try:
        missing = unsupported_ops(graph_def)
        if not missing:  # Attributes and control flow show their problems only while they are built.
            with Graph().as_default():
                import_graph_def(graph_def, name="")
    except (ValueError, TypeError, NotImplementedError) as error:
        yield Problem(OP, "", f"The graph does not import: {error}")
        return
    for op_type, node in missing.items():
        if op_type.split()[0] in reference.op_types():
            yield Problem(OP, op_type, f"graphlift lacks the op {op_type}, as in '{node}'")
        else:
            subject = f"{reference.CUSTOM_OPS}, contrib's or TensorFlow 2's"
            yield Problem(
                OUT_OF_SCOPE,
                op_type,
                f"{op_type}, as in '{node}', is no op of 1.15, but one of the {subject}",
            )


def _line(text: bytes, op_type: str) -> int | None:
    found = re.search(rb"\bop: *['\"]%s['\"]" % re.escape(op_type.encode()), text)
    return found and text.count(b"\n", 0, found.start()) + 1


def check_graph(path: str) -> list[Finding]:
    """Raises OSError if there is no graph at `path`."""
    artefact = read_artefact(path)
    if not artefact.meta_graphs:
        raise OSError(f"The checkpoint has no graph: there is no {artefact.path}.meta")
    problems = dict.fromkeys(x for meta in artefact.meta_graphs for x in _problems(meta.graph_def))
    text = files.read_file_to_string(path, binary_mode=True) if problems and os.path.isfile(path) else b""
    return [Finding(path, None, _line(text, problem.name), *problem) for problem in problems]
