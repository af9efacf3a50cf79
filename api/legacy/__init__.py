"""Gives NumPy and SciPy back the names listed in `names.toml`, as each of their modules is imported."""

import builtins
import functools
import importlib
import inspect
import os
import sys
import warnings
from collections.abc import Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from graphlift.manifest import Manifest


@functools.cache
def removed_names() -> Manifest:
    """The manifest of removed names."""
    return Manifest(os.path.dirname(__file__))


def _is_listed(name: str) -> bool:
    return name.startswith(("numpy", "scipy")) and name in removed_names().children


def _extend(module: ModuleType) -> None:
    """Add a `__getattr__` that supplies a listed name only when the module itself has none."""
    manifest, path, members = removed_names(), module.__name__, vars(module)
    entries = dict(manifest.entries(path))
    own_getattr = members.get("__getattr__")

    def __getattr__(name: str) -> Any:
        if name not in entries and name not in manifest.children[path]:
            if own_getattr:
                return own_getattr(name)
            raise AttributeError(f"module '{path}' has no attribute '{name}'")
        with warnings.catch_warnings(action="ignore"):
            if own_getattr:
                try:
                    return own_getattr(name)
                except AttributeError:
                    pass
            if name not in entries:
                __import__(f"{path}.{name}")
                return members[name]
            return members.setdefault(name, entries[name].resolve())

    members["__getattr__"] = __getattr__
    if manifest.children[path]:
        members.setdefault("__path__", [])  # Python looks for sub-modules only in a package.
    for name, entry in entries.items():
        owner, _, attribute = name.rpartition(".")
        if owner and not hasattr(members[owner], attribute):
            setattr(members[owner], attribute, entry.resolve())
    if path == "numpy":
        arrays = importlib.import_module("graphlift.legacy.arrays")  # It needs NumPy, so not before now.
        members["array"] = arrays.Array(members["array"])
        if "newshape" not in inspect.signature(members["reshape"]).parameters:
            members["reshape"] = arrays.Reshape(members["reshape"])
        # Old scripts get `mat` and `Inf` from `import *`, which never hid the built-in `float` or `int`.
        members["__all__"] += sorted(entries.keys() - {*members["__all__"], *vars(builtins)})


class _Loader:
    """Runs a module's own loader, if the module still exists, and then extends the module."""

    def __init__(self, own: Any) -> None:
        self._own = own

    def __getattr__(self, name: str) -> Any:
        return getattr(self._own, name)

    def create_module(self, spec: ModuleSpec) -> ModuleType | None:
        return self._own and self._own.create_module(spec)

    def exec_module(self, module: Any) -> None:
        if self._own:
            module.__loader__ = module.__spec__.loader = self._own
            self._own.exec_module(module)
        _extend(module)


class _Finder:
    """Puts `_Loader` around whatever the later finders find for a listed module."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if not _is_listed(name):
            return None
        later = sys.meta_path[sys.meta_path.index(self) + 1 :]
        found = (finder.find_spec(name, path, target) for finder in later if hasattr(finder, "find_spec"))
        spec: Any = next(filter(None, found), None)
        if spec is None and "." not in name:
            return None  # A removed sub-module is made anew, but a missing package stays missing.
        spec = spec or ModuleSpec(name, None)
        spec.loader = _Loader(spec.loader)
        return spec


_FINDER = _Finder()


def restore_names() -> None:
    """Extend the listed modules that are already imported, and the others when they are."""
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
        for name in filter(_is_listed, list(sys.modules)):
            _extend(sys.modules[name])
