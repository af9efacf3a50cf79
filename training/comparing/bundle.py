"""Writes the probe, with the modules that it needs, as a package that an old Python can import."""

from __future__ import annotations

import ast
from pathlib import Path
from typing import Any

from graphlift.formats.copy_on_write import calls, shadow
from graphlift.training.comparing import probe

PACKAGE = "_graphlift_probe"


class _WithoutAnnotations(ast.NodeTransformer):
    """Takes out what only a type checker reads, and points imports of graphlift at the package."""

    def visit_FunctionDef(self, node: ast.FunctionDef) -> Any:
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> Any:
        node.annotation = None
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> Any:
        node.annotation = ast.Name("object")  # A NamedTuple needs some annotation.
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> Any:
        if node.module and node.module.startswith("graphlift."):
            node.module = f"{PACKAGE}.{node.module.rpartition('.')[2]}"
        node.names = [alias for alias in node.names if alias.name != "Self"]
        return node


def write_bundle(folder: Path) -> None:
    """With `folder` on PYTHONPATH, a Python starts the probe before anything else."""
    (folder / PACKAGE).mkdir(parents=True)
    for source in [*Path(probe.__file__).parent.glob("*.py"), Path(calls.__file__), Path(shadow.__file__)]:
        tree = _WithoutAnnotations().visit(ast.parse(source.read_bytes()))
        (folder / PACKAGE / source.name).write_text(ast.unparse(tree), "utf-8")
    (folder / "sitecustomize.py").write_text(f"from {PACKAGE}.starting import begin\n\nbegin()\n")
