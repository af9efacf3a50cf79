"""Starts the processes that the benchmark compares, and talks to them."""

import json
import os
import select
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
QUIET = {"TF_CPP_MIN_LOG_LEVEL": "3", "TF_USE_LEGACY_KERAS": "1", "PYTHONWARNINGS": "ignore"}
TENSORFLOW_XLA = {"TF_XLA_FLAGS": "--tf_xla_auto_jit=2 --tf_xla_cpu_global_jit"}


class Contender(NamedTuple):
    label: str
    command: list
    environment: dict


def graphlift(cache, without=""):
    command = [sys.executable, "-m", "graphlift", "run", HERE / "tf1_workloads.py"]
    label = f"without {without}" if without else "graphlift"
    return Contender(label, command, {"GRAPHLIFT_CACHE_DIR": cache, "GRAPHLIFT_WITHOUT_PASSES": without})


def hand_written():
    """It gets the huge pages that graphlift's launcher asks for."""
    return Contender(
        "JAX", [sys.executable, HERE / "jax_workloads.py"], {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}
    )


def tensorflows(python):
    """The TensorFlow of this Python, and from version 2 on also the same with its own XLA."""
    probe = [python, "-c", "import tensorflow; print(tensorflow.__version__)"]
    found = subprocess.run(probe, capture_output=True, text=True, env=os.environ | QUIET)
    if found.returncode:
        sys.exit(f"{python} cannot import tensorflow:\n{found.stderr}")
    version, command = ".".join(found.stdout.strip().split(".")[:2]), [python, HERE / "tf1_workloads.py"]
    plain = Contender(f"TF {version}", command, {})
    return (
        [plain]
        if version.startswith("1.")
        else [plain, Contender(f"TF {version} XLA", command, TENSORFLOW_XLA)]
    )


class Process:
    """A contender that has built a workload and taken its first step, within `limit` seconds."""

    def __init__(self, contender, workload, limit=None):
        self.label, self.started = contender.label, time.perf_counter()
        self._process = subprocess.Popen(
            [*contender.command, workload],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | QUIET | contender.environment,
        )
        if not select.select([self._process.stdout], [], [], limit)[0]:
            self._process.kill()
            self._process.communicate()
            raise TimeoutError
        self.after_import = self._answer()
        self.first_step = time.perf_counter() - self.started

    def _answer(self):
        line = self._process.stdout.readline()
        if not line:
            sys.exit(f"{self.label} stopped at {self._process.args[-1]}")
        return json.loads(line)

    def ask(self, *request):
        print(json.dumps(request), file=self._process.stdin, flush=True)
        return self._answer()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._process.communicate()
