"""Runs Python in a process of its own, since the import hook cannot be taken back."""

import os
import subprocess
import sys
import textwrap

import pytest


@pytest.fixture
def python(tmp_path):
    """Write `files` into an empty folder, run `python *args` there, and check its exit status."""

    def run(*args, files=(), status=0, **variables):
        for name, text in dict(files).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(textwrap.dedent(text))
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("GRAPHLIFT_", "PYTHON"))}
        result = subprocess.run(
            [sys.executable, *args], cwd=tmp_path, env=inherited | variables, capture_output=True, text=True
        )
        assert result.returncode == status, result.stderr
        return result

    return run


@pytest.fixture
def launch(python):
    """Like `python`, through `graphlift run`."""
    return lambda *args, **kwargs: python("-m", "graphlift", "run", *args, **kwargs)
