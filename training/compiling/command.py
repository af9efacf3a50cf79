"""Starts the user's program, with as many CPU devices as the target has, and collects its report."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence

from graphlift.lowering.targets import compilers, hardware
from graphlift.tpu_configs.generations import generations
from graphlift.tpu_configs.targets import find_target
from graphlift.training.compiling.job import VARIABLE, Job
from graphlift.training.compiling.report import Report

_LEFT_OUT = (
    *("GRAPHLIFT_DEVICE", "GRAPHLIFT_INTERPRET"),
    # One process has all the devices, and must not wait for others.
    *("TF_CONFIG", "GRAPHLIFT_COORDINATOR", "GRAPHLIFT_PROCESSES", "GRAPHLIFT_PROCESS_INDEX"),
)
_NO_STEP = (
    "The program ended without a run that computes gradients and changes variables by them, so it has no "
    "training step to compile. It may have found a finished checkpoint. For inference, compile an export."
)


def export_program(path: str, signature: str | None, batch: int | None, inputs: Sequence[str]) -> list[str]:
    """The arguments of Python that run one signature of an export."""
    return ["-m", "graphlift.training.compiling.exports", path, signature or "", str(batch or ""), *inputs]


def compile_program(
    program: Sequence[str], target: str, target_file: str | None, estimate: bool, allow_programs: bool
) -> Report:
    """`program` is the arguments of Python, in whose environment the import hook must be installed.

    Raises ValueError or RuntimeError if there is no report.
    """
    devices = find_target(target, generations(target_file)).devices
    if not (estimate or hardware.has_libtpu()):
        raise RuntimeError(compilers.NO_LIBTPU)
    with tempfile.TemporaryDirectory(prefix="graphlift-compile-", ignore_cleanup_errors=True) as scratch:
        own_file = target_file and os.path.abspath(target_file)
        job = Job(target, own_file, estimate, allow_programs, os.path.realpath(scratch))
        os.mkdir(temporary := os.path.join(job.scratch, "tmp"))
        environment = {
            **{name: value for name, value in os.environ.items() if name not in _LEFT_OUT},
            **compilers.OFFLINE,
            VARIABLE: json.dumps(job),
            "JAX_NUM_CPU_DEVICES": str(devices),
            "TMPDIR": temporary,
            "PYTHONDONTWRITEBYTECODE": "1",
            "GRAPHLIFT_CACHE_DIR": "",
        }
        # What the program prints goes with the errors, so that the report alone is the output.
        status = subprocess.call([sys.executable, *program], env=environment, stdout=2)
        if not os.path.exists(job.outcome):
            raise RuntimeError(
                f"The program failed with status {status} before it trained." if status else _NO_STEP
            )
        with open(job.outcome) as stream:
            outcome = json.load(stream)
    if "error" in outcome:
        raise RuntimeError(outcome["error"])
    return outcome
