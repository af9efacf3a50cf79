"""`graphlift.load`: a compiled export's signatures, as functions of NumPy arrays."""

from __future__ import annotations

import dataclasses
import functools
import warnings
from collections.abc import Iterator, Mapping
from typing import Any, Self

import jax
import numpy as np

from graphlift.formats import errors, files
from graphlift.formats.file_systems import Path, as_path
from graphlift.formats.protos import SavedModel
from graphlift.frontend.export.calls import FUNCTION
from graphlift.frontend.graph.composites import SparseTensor
from graphlift.frontend.graph.graph import Graph
from graphlift.frontend.graph.nodes import Tensor
from graphlift.frontend.serialization import signatures
from graphlift.frontend.serialization.graph_files import read_message
from graphlift.lowering.export.functions import Unreadable, open_function
from graphlift.lowering.options import Options
from graphlift.runtime.session import Session
from graphlift.training.export import manifest
from graphlift.training.export.splicing import CHECKS_SCOPE, components
from graphlift.training.saved_model import loader
from graphlift.training.saved_model.confinement import check_confined, inside


def options_of(described: Mapping[str, Any] | None) -> Options:
    """The options under which an export's graphs compute what its StableHLO does, given its manifest."""
    if described is None:
        return Options.from_environment()
    kept = {name: described.get("numerics", {}).get(name, x) for name, x in Options().numerics().items()}
    return dataclasses.replace(Options.from_environment(), **kept)


class Runner:
    """One of an export's two graphs, in a session of its own."""

    def __init__(self, directory: str, saved_model: Any, options: Options) -> None:
        self.session = Session(graph=Graph(), graphlift_options=options)
        self._meta = saved_model.meta_graphs[0]
        self._assets = loader.load_meta_graph(self.session, self._meta, directory)
        self.ends: dict[str, Any] = {}
        with self.session.graph.as_default():
            for name, signature in self._meta.signature_def.items():
                self.ends[name] = inputs, outputs = signatures.signature_tensors(signature)
                fed = [x for value in inputs.values() for x in components(value)]
                check_confined(outputs.values(), [*self._assets, *fed])

    def run(self, name: str, values: Mapping[str, Any]) -> dict[str, Any]:
        inputs, outputs = self.ends[name]
        return self.session.run(outputs, self._assets | {inputs[key]: x for key, x in values.items()})


def _checked(label: str, tensor: Tensor, value: Any) -> np.ndarray:
    """`value` as an array that `tensor` takes with no loss but that of a float's precision."""
    wanted = tensor.dtype.base_dtype
    try:
        array = np.asarray(value, object if wanted.on_host else None)
    except ValueError as error:
        raise ValueError(f"{label} is not an array: {error}") from None
    if wanted.on_host:
        fits = all(isinstance(entry, bytes | str) for entry in array.flat)
    elif wanted.is_integer and array.dtype.kind in "iu":
        fits = not array.size or (wanted.min <= int(array.min()) and int(array.max()) <= wanted.max)
    else:
        fits = not array.size or np.can_cast(
            array.dtype, np.float64 if wanted.is_floating else wanted.numpy, "same_kind"
        )
    if not fits:
        raise ValueError(
            f"{label} must be of dtype {wanted.name}, "
            f"which cannot hold these {np.asarray(value).dtype} values"
        )
    if not tensor.shape.is_compatible_with(array.shape):
        raise ValueError(f"{label} must have the shape {tensor.shape}, but has the shape {array.shape}")
    return array


class Signature:
    """Takes its inputs as keywords, as one dictionary, or bare if there is one. Gives a dictionary."""

    def __init__(self, model: Model, name: str) -> None:
        self._model, self.name = model, name
        described = model.manifest["signatures"][name]
        self.inputs: dict[str, Any] = described["inputs"]
        self.outputs: dict[str, Any] = described["outputs"]

    def __call__(self, given: Any = None, /, **named: Any) -> dict[str, Any]:
        if given is not None:
            is_bare = not isinstance(given, Mapping)
            if named or (is_bare and len(self.inputs) > 1):
                raise ValueError(f"Give the inputs of '{self.name}' by name: {', '.join(self.inputs)}")
            named = dict.fromkeys(self.inputs, given) if is_bare else dict(given)
        if named.keys() != self.inputs.keys():
            raise ValueError(f"'{self.name}' takes the inputs {list(self.inputs)}, but got {list(named)}")
        for key, tensor in self._model._runner.ends[self.name][0].items():
            label = f"The input '{key}' of '{self.name}'"
            if not isinstance(tensor, SparseTensor):
                named[key] = _checked(label, tensor, named[key])
            elif isinstance(named[key], tuple) and len(named[key]) == 3:
                named[key] = tuple(map(functools.partial(_checked, label), components(tensor), named[key]))
            else:
                raise ValueError(f"{label} is sparse: give a tuple of indices, values and shape")
        return self._model._run(self.name, named)

    def __repr__(self) -> str:
        return f"<Signature {self.name}({', '.join(self.inputs)}) -> {', '.join(self.outputs)}>"


class Model(Mapping[str, Signature]):
    """A loaded export: a mapping from names to signatures. Calling it calls the default one."""

    def __init__(self, directory: str, use_source: bool = True) -> None:
        self.directory, self._use_source = directory, use_source
        self.manifest = manifest.read_manifest(directory)
        self.options = options_of(self.manifest)
        contents = {
            name: manifest.read_checked(directory, self.manifest, name) for name in self.manifest["sha256"]
        }
        calls = [call for signature in self.manifest["signatures"].values() for call in signature["calls"]]
        # The source graph has variables of its own, so it cannot stand in once a call has changed any.
        self._has_state = any(call["updates"] for call in calls)
        self.compiled = True
        """False if this JAX refused the stored StableHLO, and the source graph runs in its place."""
        try:
            functions = {call["node"]: open_function(contents[call["file"]]) for call in calls}
        except Unreadable as reason:
            if not use_source:
                raise
            warnings.warn(
                f"JAX {jax.__version__} does not read the StableHLO that JAX "
                f"{self.manifest['jax_version']} wrote to {directory} ({reason}). "
                "Its source graph is lowered again; `graphlift export` renews it.",
                stacklevel=3,
            )
            self.compiled, self._runner = False, self._source
        else:
            served = read_message(inside(directory, self.manifest["graph"]), SavedModel, "meta_graphs")
            self._runner = Runner(directory, served, self.options)
            for name, function in functions.items():
                self._runner.session.graph.get_operation_by_name(name).annotations[FUNCTION] = function
        self.signatures = {name: Signature(self, name) for name in self.manifest["signatures"]}

    @functools.cached_property
    def _source(self) -> Runner:
        return Runner(self.directory, loader.read_saved_model(self.directory), self.options)

    def _run(self, name: str, values: Mapping[str, Any]) -> dict[str, Any]:
        try:
            return self._runner.run(name, values)
        except (errors.InvalidArgumentError, ValueError) as error:
            op = getattr(
                error, "op", None
            )  # JAX raises ValueError, as it compiles, for a size out of bounds.
            in_call = op is None or op.type == "XlaCallModule" or f"/{CHECKS_SCOPE}/" in op.name
            if not (
                in_call
                and self.compiled
                and self._use_source
                and not self._has_state
                and files.isdir(self.directory)
            ):
                raise
        # The source graph names the op and the value at fault, and takes more sizes, such as 0.
        results = self._source.run(name, values)
        warnings.warn(
            f"The compiled '{name}' does not take these sizes, so its source graph ran.", stacklevel=3
        )
        return results

    def __getitem__(self, name: str) -> Signature:
        if name not in self.signatures:
            raise KeyError(f"The export has no signature {name!r}. It has: {', '.join(self.signatures)}")
        return self.signatures[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self.signatures)

    def __len__(self) -> int:
        return len(self.signatures)

    def __call__(self, given: Any = None, /, **named: Any) -> dict[str, Any]:
        return self[signatures.DEFAULT_SERVING_SIGNATURE_DEF_KEY](given, **named)

    def close(self) -> None:
        """Free the weights."""
        for runner in {self._runner, vars(self).get("_source", self._runner)}:
            runner.session.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def load(directory: Path) -> Model:
    """Open a compiled export, or the newest one in a folder of numbered exports."""
    folder = as_path(directory).rstrip("/")
    if not files.isdir(folder):
        raise OSError(f"There is no directory at {folder}")
    numbered = [name for name in files.listdir(folder) if name.isdecimal()]
    if numbered and not manifest.is_compiled(folder):
        folder = f"{folder}/{max(numbered, key=int)}"
    if not manifest.is_compiled(folder):
        plain = loader.maybe_saved_model_directory(folder)
        advice = "; `graphlift export` compiles this SavedModel" if plain else ""
        raise OSError(f"{folder} is not a compiled export: it has no {manifest.MANIFEST}{advice}")
    return Model(folder)
