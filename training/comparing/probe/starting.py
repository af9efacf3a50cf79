"""What each Python that `graphlift compare` starts does before the program."""

import functools
import importlib
import json
import os
import random
import sys
import traceback
from typing import Any

from graphlift.formats.copy_on_write.calls import ShadowedCalls
from graphlift.formats.copy_on_write.shadow import Shadow

VARIABLE = "GRAPHLIFT_COMPARE_JOB"


def _prepare(job: dict[str, Any]) -> None:
    # First, since a module may keep its own reference to `open` as it is imported.
    calls = ShadowedCalls(Shadow(job["scratch"]))
    for module, name, function in calls.replacements():
        setattr(module, name, function)
    if hasattr(sys, "addaudithook"):
        sys.addaudithook(functools.partial(calls.refuse_escapes, job["allow_programs"]))
    sys.argv = getattr(sys, "argv", [""])  # An old Python sets it later, and TensorFlow's import reads it.
    tf = importlib.import_module("tensorflow")
    is_graphlift = type(tf).__module__.startswith("graphlift")
    side = importlib.import_module(
        "graphlift.training.comparing.own_side" if is_graphlift else __package__ + ".native"
    )
    sessions = side.prepare(tf, calls.shadow, job)
    # Numbers that the program draws in Python may become constants or sizes of its graph.
    random.seed(0)
    importlib.import_module("numpy").random.seed(0)
    watcher = importlib.import_module(__package__ + ".replaying").Watcher(tf, job, sessions.run)
    sessions.run = lambda *args, **kwargs: watcher(*args, **kwargs)


def begin() -> None:
    """Protect the user's files and watch for the run, or else end the process."""
    try:
        if VARIABLE in os.environ:
            _prepare(json.loads(os.environ[VARIABLE]))
    except (
        BaseException
    ):  # Python would only print an error in `sitecustomize`, and run the program for real.
        traceback.print_exc()
        os._exit(1)
