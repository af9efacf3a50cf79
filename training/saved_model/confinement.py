"""Keeps the loading of a SavedModel from running code, writing files, or reading outside its directory."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable

from graphlift.formats.file_systems import Path, as_path
from graphlift.frontend.graph.nodes import Operation, Tensor

_READS_FIRST_INPUT = (
    *("ReadFile", "MatchingFiles", "RestoreV2", "MatchingFilesDataset", "CSVDataset"),
    *("TextLineDataset", "TFRecordDataset", "FixedLengthRecordDataset", "FixedLengthRecordDatasetV2"),
)
_PATH_INPUTS = dict.fromkeys(_READS_FIRST_INPUT, 0) | {"InitializeTableFromTextFileV2": 1, "CacheDataset": 1}
_FORBIDDEN = {
    "calls Python code": ("PyFunc", "EagerPyFunc", "GeneratorDataset"),
    "writes files": ("WriteFile", "SaveV2", "MergeV2Checkpoints", "DatasetToTFRecord"),
    "reads the files that a queue names": ("ReaderReadV2", "ReaderReadUpToV2"),
}
_COPIES = ("Identity", "PlaceholderWithDefault", "Reshape")


def inside(directory: Path, name: str) -> str:
    """The path of `name` under `directory`. Raises OSError if it, or a link on the way, leads out."""
    root = as_path(directory)
    path = os.path.join(root, name)
    escapes = os.path.isabs(name) or "://" in name or "\0" in name or ".." in name.split("/")
    if not escapes and "://" not in root.removeprefix("file://"):
        real_root, real = (os.path.realpath(x.removeprefix("file://")) for x in (root, path))
        escapes = os.path.commonpath([real_root, real]) != real_root
    if escapes:
        raise OSError(f"The path {name!r} in {root} leads outside that directory")
    return path


def ancestors(roots: Iterable[Tensor | Operation], fed: Collection[Tensor] = ()) -> list[Operation]:
    """Every op that running `roots` may run, with all those of the regions on the way."""
    found = dict.fromkeys(x.op if isinstance(x, Tensor) else x for x in roots)
    pending = list(found)
    for op in pending:
        inner = [other for region in op.regions for other in region.ops]
        for other in [*(x.op for x in op.inputs if x not in fed), *op.control_inputs, *inner]:
            if other not in found:
                found[other] = None
                pending.append(other)
    return pending


def path_source(op: Operation, fed: Collection[Tensor] = ()) -> Tensor | None:
    """The tensor that gives the path which `op` opens; None if it opens none."""
    if op.type not in _PATH_INPUTS:
        return None
    path = op.inputs[_PATH_INPUTS[op.type]]
    while path not in fed and path.op.type in _COPIES:
        path = path.op.inputs[0]
    return None if path.op.type == "Const" and not any(path.op.attrs["value"].flat) else path


def check_confined(roots: Iterable[Tensor | Operation], paths: Collection[Tensor]) -> None:
    """Raise ValueError if running `roots` could call Python, write a file, or read one not fed in `paths`."""
    for op in ancestors(roots, paths):
        problem = next((effect for effect, types in _FORBIDDEN.items() if op.type in types), None)
        if op.type == "PrintText" and op.attrs["output_stream"].startswith("file://"):
            problem = "writes files"
        if (source := path_source(op, paths)) is not None:
            if op.type == "CacheDataset":
                problem = "writes files"
            elif source not in paths:
                problem = "reads a file that is not one of the model's assets"
        if problem:
            raise ValueError(f"Loading the model would run '{op.name}' (op: '{op.type}'), which {problem}")
