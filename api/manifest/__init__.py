"""Reads the TOML files that say which module implements each public name.

A file has one table per implementing module. A key is one or more public module paths, where `tf` stands
for `tensorflow`, and its value lists names:

    ["graphlift.frontend.ops.math"]
    "tf tf.math" = "add mul=multiply"       # public=implemented; the right side may be dotted
    "tf.python.ops.math_ops" = "*"          # `__all__`, or else every public name defined there
    "tf.python.ops.math_grad" = ""          # importable and empty

    [aliases]
    "tf.compat.v1" = "tf"                   # the same module, and so is all that lies under it
"""

import dis
import functools
import importlib
import itertools
import operator
import os
import tomllib
from collections.abc import Iterator
from types import ModuleType
from typing import Any, NamedTuple

from graphlift.manifest.overloads import overloaded


class Entry(NamedTuple):
    """Where a public name comes from, and the manifest file that says so."""

    module: str
    attribute: str
    file: str

    def resolve(self) -> Any:
        """Import the implementing module and return the object."""
        try:
            value = operator.attrgetter(self.attribute)(importlib.import_module(self.module))
            return overloaded(self.module, self.attribute, value)
        except AttributeError as error:
            # `hasattr` would swallow an AttributeError, and a broken name would pass for an absent one.
            raise ImportError(f"{self.file} lists {self.module}.{self.attribute}, but: {error}") from error


@functools.cache
def _defined_names(module_name: str) -> tuple[str, ...]:
    """What `*` stands for: a module's `__all__`, or its public names less imports and type aliases."""
    module: Any = importlib.import_module(module_name)
    if "__all__" in vars(module):
        return tuple(module.__all__)
    steps = itertools.pairwise(dis.get_instructions(module.__spec__.loader.get_code(module_name)))
    imported = {store.argval for load, store in steps if load.opname == "IMPORT_FROM"}
    return tuple(
        name
        for name, value in vars(module).items()
        if not name.startswith("_")
        and name not in imported
        and not isinstance(value, ModuleType)
        and type(value).__module__ not in ("typing", "types")
    )


def _rows(file: str) -> Iterator[tuple[str, str, str]]:
    """Yield (table, public path, value) for each path of each key."""
    try:
        with open(file, encoding="utf-8-sig") as stream:
            tables = tomllib.loads(stream.read())
    except ValueError as error:
        raise ImportError(f"The manifest file {file} is not valid TOML: {error}") from None
    for table, keys in tables.items():
        if not isinstance(keys, dict) or not all(isinstance(value, str) for value in keys.values()):
            raise ImportError(
                f'In the manifest file {file}, "{table}" must be a table of strings; '
                "a table name or key that holds a dot needs quotes"
            )
        for paths, value in keys.items():
            for path in paths.split():
                yield table, path, value


class Manifest:
    """The merged TOML files of one folder. Reading them imports no implementing module."""

    def __init__(self, folder: str) -> None:
        files = sorted(os.path.join(folder, name) for name in os.listdir(folder) if name.endswith(".toml"))
        rows = [(file, *row) for file in files for row in _rows(file)]
        self.aliases = {path: value for _, table, path, value in rows if table == "aliases"}
        #: For each module path, the last parts of the paths directly under it.
        self.children: dict[str, set[str]] = {}
        self._listed: dict[str, list[tuple[str, Entry]]] = {}
        for file, table, path, value in rows:
            if table == "aliases":
                parent, dot, child = path.rpartition(".")
                self._add_path(self.canonical(parent) + dot + child)
                continue
            path = self.canonical(path)
            self._add_path(path)
            for word in value.split():
                name, _, attribute = word.partition("=")
                self._listed.setdefault(path, []).append((name, Entry(table, attribute or name, file)))

    def _add_path(self, path: str) -> None:
        self.children.setdefault(path, set())
        while path:
            path, _, child = path.rpartition(".")
            self.children.setdefault(path, set()).add(child)

    def canonical(self, path: str) -> str:
        """Spell `path` with no alias in it."""
        result = ""
        for part in path.split("."):
            result = f"{result}.{part}" if result else part
            if result in self.aliases:
                result = self.canonical(self.aliases[result])
        return result

    def entries(self, path: str, expand: bool = True) -> Iterator[tuple[str, Entry]]:
        """Yield a module's names; those behind a `*` come last, since listing them takes an import."""
        listed = self._listed.get(path, [])
        yield from (pair for pair in listed if pair[0] != "*")
        for star in (entry for name, entry in listed if name == "*" and expand):
            yield from ((name, star._replace(attribute=name)) for name in _defined_names(star.module))

    def find(self, path: str, name: str) -> Entry | None:
        """Look up one name of the module at `path`."""
        entries = self.entries(path, expand=not name.startswith("__"))
        return next((entry for public, entry in entries if public == name), None)


@functools.cache
def public_names() -> Manifest:
    """The manifest of the `tensorflow` namespace."""
    return Manifest(os.path.dirname(__file__))
