"""The program that `graphlift compile` starts for an export: it runs one signature on made-up inputs."""

from __future__ import annotations

import re
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from graphlift.formats import errors
from graphlift.frontend.serialization.signatures import DEFAULT_SERVING_SIGNATURE_DEF_KEY
from graphlift.training.compiling.job import Job
from graphlift.training.compiling.watching import finish, watch_for
from graphlift.training.export import manifest
from graphlift.training.export.loading import Runner, options_of
from graphlift.training.export.samples import sample
from graphlift.training.saved_model import loader
from graphlift.training.saved_model.artefacts import SAVED_MODEL, read_artefact

_SHAPE = re.compile(r"[\[(]?\s*(\d+\s*(,\s*|(?=[\])]|$)))*[\])]?")


def input_shapes(inputs: Mapping[str, Any], batch: int | None, given: Sequence[str]) -> dict[str, list[int]]:
    """The shape of each input, from texts like `x=8,28,28` and a size for unknown first axes."""
    shapes: dict[str, list[Any]] = {}
    for key, _, sizes in (text.partition("=") for text in given):
        if key not in inputs:
            raise ValueError(f"The signature has no input '{key}'. It has: {', '.join(inputs)}")
        if not _SHAPE.fullmatch(sizes.strip()):
            raise ValueError(f"Cannot read the shape '{sizes}' of '{key}'. Write it as in {key}=8,28,28")
        shapes[key] = list(map(int, re.findall(r"\d+", sizes)))
        if not inputs[key].shape.is_compatible_with(shapes[key]):
            raise ValueError(f"The input '{key}' has the shape {inputs[key].shape}, and not {shapes[key]}")
    for key in (key for key in inputs if key not in shapes):
        known = inputs[key].shape
        shapes[key] = [None, None] if known.ndims is None else known.as_list()
        shapes[key][:1] = [batch if size is None else size for size in shapes[key][:1]]
        if None in shapes[key]:
            raise ValueError(
                f"The input '{key}' has the shape {known}, and memory depends on the unknown sizes. "
                f"Give the first with --batch-size, or all with --input {key}=SIZE,SIZE,..."
            )
    return shapes


def run_signature(job: Job, path: str, name: str, batch: int | None, given: Sequence[str]) -> None:
    """Load a SavedModel, or a compiled export's source graph, and start the run that is to be compiled."""
    artefact = read_artefact(path)
    if artefact.kind != SAVED_MODEL:
        raise ValueError(f"{path} holds a {artefact.kind}. Give the training script, or an export.")
    described = manifest.read_manifest(artefact.path) if manifest.is_compiled(artefact.path) else None
    saved_model = loader.read_saved_model(artefact.path)
    served = artefact.meta_graph()
    del saved_model.meta_graphs[:]
    saved_model.meta_graphs.append(served)
    runner = Runner(artefact.path, saved_model, options_of(described))
    name = name or (next(iter(runner.ends)) if len(runner.ends) == 1 else DEFAULT_SERVING_SIGNATURE_DEF_KEY)
    if name not in runner.ends:
        raise ValueError(f"There is no signature '{name}'. Choose with --signature: {', '.join(runner.ends)}")
    inputs, random, values = runner.ends[name][0], np.random.default_rng(0), {}
    for key, shape in input_shapes(inputs, batch, given).items():
        values[key] = sample(random, inputs[key], 1, shape)
    watch_for(job, lambda _: True)
    runner.run(name, values)


def main(path: str, name: str, batch: str, *given: str) -> None:
    job = Job.from_environment()
    try:
        run_signature(job, path, name, int(batch) if batch else None, given)
    except (OSError, ValueError, RuntimeError, errors.OpError) as error:
        finish(job, {"error": getattr(error, "message", str(error))})


if __name__ == "__main__":
    main(*sys.argv[1:])
