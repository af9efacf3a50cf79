"""Decides what each path holds, and has it checked."""

import importlib
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from graphlift.checking.findings import ABSENT, ADDED, UNREADABLE, Finding
from graphlift.checking.sources import check_notebook, check_script
from graphlift.formats.errors import OpError

_CODE = {".py": check_script, ".pyw": check_script, ".ipynb": check_notebook}
_GRAPHS = (".pb", ".pbtxt", ".meta")
_NOT_THE_PROGRAM = ("__pycache__", "node_modules", "site-packages")


def _is_foreign(folder: Path) -> bool:
    is_environment = any(os.path.exists(folder / name) for name in ("pyvenv.cfg", "conda-meta"))
    return is_environment or folder.name.startswith(".") or folder.name in _NOT_THE_PROGRAM


def _files_under(top: str, errors: list[OSError]) -> Iterator[str]:
    for folder, folders, names in os.walk(top, onerror=errors.append):
        folders[:] = sorted(name for name in folders if not _is_foreign(Path(folder, name)))
        wanted = (
            name for name in sorted(names) if name.lower().endswith((*_CODE, *_GRAPHS)) and name[0] != "."
        )
        yield from (os.path.join(folder, name) for name in wanted)


def _has_shebang(path: str) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as stream:
        line = stream.readline(200)
    return line.startswith(b"#!") and b"python" in line


def _unreadable(path: str, error: Exception) -> Finding:
    cause = getattr(error, "strerror", None) or getattr(error, "message", None) or str(error)
    return Finding(path, None, None, UNREADABLE, "", cause)


def _check_file(path: str) -> list[Finding]:
    try:
        if check := _CODE.get(Path(path).suffix.lower()) or (check_script if _has_shebang(path) else None):
            return check(path, Path(path).read_bytes())
        # The readers of saved graphs are slow to load, and most programs come without one.
        return importlib.import_module("graphlift.checking.graphs").check_graph(path)
    except (OSError, OpError, RecursionError) as error:
        return [_unreadable(path, error)]


def _check_path(path: str) -> dict[str, list[Finding]]:
    if not os.path.isdir(path):
        return {path: _check_file(path)}
    errors: list[OSError] = []
    found = {file: _check_file(file) for file in _files_under(path, errors)}
    for file, findings in list(found.items()):
        # Label maps and configurations have the same endings as graphs.
        is_other = file.lower().endswith(_GRAPHS) and not Path(file).name.startswith("saved_model.")
        if is_other and any(x.message.startswith("Cannot parse file") for x in findings):
            del found[file]
    found |= {error.filename: [_unreadable(error.filename, error)] for error in errors}
    return found or {path: [_unreadable(path, OSError("It holds no script, notebook or saved graph"))]}


def check_paths(paths: Iterable[str]) -> dict[str, list[Finding]]:
    """The findings for each file. A name that one of them adds to TensorFlow is there for the others."""
    files = {file: findings for path in paths for file, findings in _check_path(path).items()}
    additions = [x for findings in files.values() for x in findings if x.kind == ADDED]
    for file, findings in files.items():
        added = tuple(f"{x.name}." for x in additions if x.path != file)
        findings[:] = [
            x
            for x in findings
            if x.kind != ADDED and not (x.kind == ABSENT and f"{x.name}.".startswith(added))
        ]
    return files
