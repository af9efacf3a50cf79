"""The options that `run` and `compile` hand to a program's sessions, through its environment."""

import argparse
import os
from collections.abc import Iterable
from typing import Any

from graphlift import hook

_FLAG = {"action": "store_const", "const": "1"}
SWITCHES: dict[str, dict[str, Any]] = {
    "--device": {"choices": ("cpu", "gpu", "tpu"), "help": "run on this kind of device, or fail"},
    "--interpret": {**_FLAG, "help": "run op by op without compiling, for debugging"},
    "--shard-variables": {**_FLAG, "help": "divide each large variable among the devices"},
    "--gather-zeros": {**_FLAG, "help": "an out-of-range gather gives zeros, as on a GPU"},
    "--matmul-precision": {
        "choices": ("highest", "high", "default"),
        "help": "how exactly an accelerator multiplies float32; highest unless given",
    },
    "--mixed-precision": {**_FLAG, "help": "compute float32 products and convolutions in bfloat16"},
    "--without-passes": {"metavar": "NAMES", "help": "leave out these rewrites, or `all`"},
}
_PROFILE: dict[str, dict[str, Any]] = {
    "--profile": {**_FLAG, "help": "print at exit where the time went"},
    "--trace": {"metavar": "FILE", "help": "write a timeline that Perfetto opens"},
}
_JOB: dict[str, dict[str, Any]] = {
    "--coordinator": {"metavar": "HOST:PORT", "help": "where process 0 of a job of several listens"},
    "--processes": {"metavar": "N", "help": "how many processes the job has"},
    "--process-index": {"metavar": "I", "help": "which of them this is, from 0"},
}


def _variable(option: str) -> str:
    return "GRAPHLIFT_" + option.removeprefix("--").replace("-", "_").upper()


def add_switches(parser: argparse.ArgumentParser, without: Iterable[str] = ()) -> None:
    parser.add_argument(
        "--no-legacy-names", action="store_true", help="do not restore names removed from NumPy and SciPy"
    )
    for option in (option for option in SWITCHES if option not in without):
        parser.add_argument(option, dest=_variable(option), **SWITCHES[option])


def add_job_options(parser: argparse.ArgumentParser) -> None:
    for option, settings in (_PROFILE | _JOB).items():
        parser.add_argument(option, dest=_variable(option), **settings)


def pass_on(options: argparse.Namespace) -> None:
    """Set the environment for the program that is about to start."""
    if options.program in ([], ["--"], ["-m"], ["-c"]):
        options.parser.error("give a script to run, or -m and a module, or -c and code")
    given = {name: getattr(options, name, None) for name in map(_variable, SWITCHES | _PROFILE | _JOB)}
    trace = given["GRAPHLIFT_TRACE"]
    if trace and (os.path.isdir(trace) or not os.access(os.path.dirname(trace) or ".", os.W_OK)):
        options.parser.error(f"--trace needs a file in a folder that can be written, but got {trace}")
    os.environ.update({name: value for name, value in given.items() if value})
    hook.install_in_children(False if options.no_legacy_names else None)
