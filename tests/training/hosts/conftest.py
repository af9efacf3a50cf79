"""Starts the processes of a job over loopback."""

import json
import os
import pathlib
import socket
import subprocess
import sys

import pytest

ROOT = pathlib.Path(__file__).parents[3]


class Cluster:
    """Runs modules of this folder's `programs` under `graphlift run`, with a folder that they share."""

    def __init__(self, folder):
        self.folder, self.started = folder, []

    def address(self):
        with socket.create_server(("127.0.0.1", 0)) as listener:
            return f"127.0.0.1:{listener.getsockname()[1]}"

    def start(self, programs, *arguments, options=(), **variables):
        """One process for all of `programs`, since starting takes most of the time."""
        code = "import runpy"
        for name in programs.split():
            code += f"; runpy.run_module('tests.training.hosts.programs.{name}', run_name='__main__')"
        command = [sys.executable, "-m", "graphlift", "run", *options, "-c", code, self.folder, *arguments]
        # gRPC would send even loopback traffic to a proxy.
        inherited = {name: value for name, value in os.environ.items() if "proxy" not in name.lower()}
        inherited.pop("PYTHONDONTWRITEBYTECODE", None)  # Each process would compile the whole package.
        environment = inherited | {"JAX_PLATFORMS": "cpu", "JAX_NUM_CPU_DEVICES": "4"} | variables
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        self.started.append(subprocess.Popen(command, cwd=ROOT, env=environment, text=True, **pipes))
        return self.started[-1]

    def by_tf_config(self, *arguments, **variables):
        cluster = {"worker": ["127.0.0.1:1"], "chief": [self.address()]}
        configs = [{"cluster": cluster, "task": {"type": kind, "index": 0}} for kind in ("chief", "worker")]
        return [self.start(*arguments, TF_CONFIG=json.dumps(config), **variables) for config in configs]

    def finish(self, processes):
        """The exit statuses, and what each wrote to stderr."""
        logs = [process.communicate(timeout=150)[1] for process in processes]
        return [process.returncode for process in processes], logs


@pytest.fixture
def cluster(tmp_path):
    yield (made := Cluster(tmp_path))
    for process in made.started:
        process.kill()
        process.communicate()
