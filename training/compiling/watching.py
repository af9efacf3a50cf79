"""Inside the user's program: waits for the run to compile, reports on it, and ends the process."""

from __future__ import annotations

import contextlib
import functools
import json
import multiprocessing
import os
import sys
import threading
import traceback
from collections.abc import Callable
from typing import NoReturn

from graphlift.formats import errors, file_systems
from graphlift.formats.copy_on_write.remote import ShadowedRemote
from graphlift.lowering.devices import placement
from graphlift.lowering.program import Block
from graphlift.lowering.targets import compilers
from graphlift.lowering.values import Values
from graphlift.runtime import plan as planning
from graphlift.runtime.devices import STAND_INS, DeviceAttributes
from graphlift.tpu_configs.generations import generations
from graphlift.tpu_configs.targets import Target, find_target
from graphlift.training.compiling.job import Job
from graphlift.training.compiling.rehearsal import Rehearsal, trains
from graphlift.training.compiling.report import Report, make_report

_FINISHING = threading.RLock()


def _leave() -> NoReturn:
    """An exception would let the program's handlers go on to save, evaluate or wait for its threads."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(OSError, ValueError):
            stream.flush()
    for child in multiprocessing.active_children():
        child.kill()
    os._exit(0)


def finish(job: Job, outcome: Report) -> NoReturn:
    with file_systems.atomic_write(job.outcome) as stream:
        stream.write(json.dumps(outcome).encode())
    _leave()


def _target(job: Job) -> Target:
    return find_target(job.target, generations(job.target_file))


def _rehearse(job: Job, plan: planning.Plan, values: Values) -> Report:
    try:
        target = _target(job)
        devices = placement.devices() if job.estimate else compilers.tpu_devices(target)
        return make_report(Rehearsal(plan, values, devices), target, job.estimate)
    except (errors.OpError, RuntimeError, ValueError) as error:
        return {"error": getattr(error, "message", str(error))}
    except Exception:
        return {"error": traceback.format_exc()}


def watch_for(job: Job, is_wanted: Callable[[Block], bool]) -> None:
    """Compile the first run whose block is wanted, in place of running it."""
    is_wanted = functools.lru_cache(256)(is_wanted)

    def watcher(plan: planning.Plan, values: Values) -> None:
        if is_wanted(plan.program.block):
            with _FINISHING:  # Several threads may train.
                finish(job, _rehearse(job, plan, values))

    planning.WATCHERS[:] = [watcher]


def start(job: Job) -> None:
    """Prepare a Python that has just started, and whose local files are protected already."""
    if os.path.exists(job.outcome):  # The program starts one Python after another, and one has reported.
        _leave()
    file_systems.LAYERS.append(functools.cache(functools.partial(ShadowedRemote, scratch=job.scratch)))
    target = _target(job)
    memory, text = target.generation.usable_bytes, f"name: TPU {target.generation.name}"
    STAND_INS[:] = [DeviceAttributes(f"/device:TPU:{i}", "TPU", memory, text) for i in range(target.devices)]
    watch_for(job, trains)
