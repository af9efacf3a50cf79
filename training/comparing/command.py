"""Starts the user's program under graphlift and then under the reference, and compares their records."""

from __future__ import annotations

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from graphlift.training.comparing.bundle import PACKAGE, write_bundle
from graphlift.training.comparing.probe.records import Record
from graphlift.training.comparing.probe.starting import VARIABLE
from graphlift.training.comparing.report import Report, make_report

# One process makes the whole run, and must not wait for others.
_LEFT_OUT = ("TF_CONFIG", "GRAPHLIFT_COORDINATOR", "GRAPHLIFT_PROCESSES", "GRAPHLIFT_PROCESS_INDEX")
_ASKING = f"""
import sys
if sys.version_info < (3, 6):
    sys.exit("it is older than Python 3.6")
if "{PACKAGE}" not in sys.modules:
    sys.exit("it ignores PYTHONPATH, through which the program's files are protected")
import importlib.util
if not importlib.util.find_spec("tensorflow"):
    sys.exit("it has no tensorflow")
"""


def _environment(base: Mapping[str, str], bundle: Path) -> dict[str, str]:
    folders = [folder for folder in base.get("PYTHONPATH", "").split(os.pathsep) if folder]
    # graphlift's own `sitecustomize` runs the next one, and so goes first.
    position = sum(Path(folder).parts[-1:] == ("startup",) for folder in folders[:1])
    folders.insert(position, str(bundle))
    kept = {name: value for name, value in base.items() if name not in _LEFT_OUT}
    return kept | {"PYTHONPATH": os.pathsep.join(folders), "PYTHONDONTWRITEBYTECODE": "1"}


def _check_reference(python: str, environment: dict[str, str]) -> None:
    try:
        answer = subprocess.run([python, "-c", _ASKING], env=environment, capture_output=True, text=True)
    except OSError as error:
        raise RuntimeError(f"Cannot start the reference {python}: {error.strerror}") from None
    if answer.returncode:
        reason = answer.stderr.strip().rpartition("\n")[2] or f"it ends with status {answer.returncode}"
        raise RuntimeError(f"{python} cannot be the reference: {reason}")


def _record(side: str, command: list[str], environment: dict[str, str], scratch: Path, **job: Any) -> Record:
    """Each side has a scratch folder of its own, and so starts from the user's real files."""
    folder, temporary = scratch / "record", scratch / "tmp"
    for new in (folder, temporary):
        new.mkdir(parents=True)
    job |= {"scratch": str(scratch), "folder": str(folder)}
    environment = environment | {
        VARIABLE: json.dumps(job),
        "TMPDIR": str(temporary),
        "GRAPHLIFT_CACHE_DIR": "",
    }
    # What the program prints goes with the errors, so that the report alone is the output.
    status = subprocess.call(command, env=environment, stdout=2)
    record = Record(str(folder))
    if not record.is_complete:
        ending = f"failed with status {status}" if status else "ended"
        wanted = "a training step" if job["run"] == "training" else f"run {job['run']} of those that compute"
        raise RuntimeError(f"Under {side} the program {ending} before it came to {wanted}.")
    if "error" in record.facts:
        raise RuntimeError(f"Under {side} the run could not be replayed. {record.facts['error']}")
    return record


def compare_program(
    program: Sequence[str],
    reference: str,
    reference_environment: Mapping[str, str],
    run: int | str,
    tolerance: float,
    allow_programs: bool,
) -> Report:
    """`program` is the arguments of Python. The import hook must be installed in this process's environment.

    Raises RuntimeError if there is no report.
    """
    with tempfile.TemporaryDirectory(prefix="graphlift-compare-", ignore_cleanup_errors=True) as name:
        scratch, job = Path(name).resolve(), {"run": run, "allow_programs": allow_programs}
        write_bundle(bundle := scratch / "bundle")
        # An old TensorFlow aborts on the flags of a newer XLA.
        theirs = _environment(reference_environment, bundle) | {"XLA_FLAGS": ""}
        _check_reference(reference, theirs)
        ours = _environment(os.environ, bundle)
        first = _record("graphlift", [sys.executable, *program], ours, scratch / "first", leader=None, **job)
        job["leader"] = str(scratch / "first" / "record")
        second = _record("the reference", [reference, *program], theirs, scratch / "second", **job)
        return make_report(first, second, tolerance)
