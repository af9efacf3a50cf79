"""Compares what a module of cases gives here with what it gave on TensorFlow 1.15.5.

Such a module has `cases(tf)`, a dict by name, and `observe(tf, case)`, which returns plain data. It runs on
either implementation. To record it anew, run this with TensorFlow: `python -m tests.recorded MODULE`.
"""

import importlib
import json
import sys
from pathlib import Path

import numpy as np


def _file(module):
    return Path(module.__file__).with_suffix(".json")


def _agree(got, want, where):
    if isinstance(want, dict):
        assert sorted(got) == sorted(want), where
        for key in want:
            _agree(got[key], want[key], f"{where}/{key}")
    elif isinstance(want, list):
        assert len(got) == len(want), f"{where}: {got} is not {want}"
        for index, pair in enumerate(zip(got, want)):
            _agree(*pair, f"{where}/{index}")
    elif isinstance(want, float):
        assert np.isclose(got, want, rtol=3e-4, atol=1e-4, equal_nan=True), f"{where}: {got} is not {want}"
    else:
        assert got == want, f"{where}: {got} is not {want}"


def _observed(tf, module, case):
    with tf.Graph().as_default():
        text = json.dumps(module.observe(tf, case), default=lambda array: array.tolist())
    return json.loads(text, parse_float=lambda digits: float(f"{float(digits):.6g}"))


def check_recorded(tf, module, name):
    want = json.loads(_file(module).read_text())[name]
    _agree(_observed(tf, module, module.cases(tf)[name]), want, name)


if __name__ == "__main__":
    tf = importlib.import_module("tensorflow")
    for module in map(importlib.import_module, sys.argv[1:]):
        rows = [
            f'"{name}": {json.dumps(_observed(tf, module, case))}' for name, case in module.cases(tf).items()
        ]
        _file(module).write_text("{\n" + ",\n".join(rows) + "\n}\n")
