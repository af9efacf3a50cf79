"""What each Python that `graphlift compile` starts does before anything else."""

import importlib
import os
import traceback

from graphlift.formats.copy_on_write.calls import protect_disk
from graphlift.training.compiling.job import Job


def begin() -> None:
    """Protect the user's files and watch for the training step, or else end the process."""
    try:
        job = Job.from_environment()
        # First, since a module may keep its own reference to `open` as it is imported.
        protect_disk(job.scratch, job.allow_programs)
        importlib.import_module("graphlift.training.compiling.watching").start(job)
    except (
        BaseException
    ):  # Python would only print an error in `sitecustomize`, and run the program for real.
        traceback.print_exc()
        os._exit(1)
