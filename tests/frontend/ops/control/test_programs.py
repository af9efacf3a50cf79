"""Control flow gives TensorFlow's values, gradients and errors."""

import pytest

import graphlift.v1 as tf
from tests.frontend.ops.control import programs
from tests.recorded import check_recorded


@pytest.mark.parametrize("name", programs.PROGRAMS)
def test_program_agrees_with_tensorflow(name):
    check_recorded(tf, programs, name)


@pytest.mark.parametrize("name", [name for name in programs.PROGRAMS if name.endswith(("_fails", "_zero"))])
def test_arrays_on_the_host_agree_too(name, monkeypatch):
    monkeypatch.setenv("GRAPHLIFT_INTERPRET", "1")
    check_recorded(tf, programs, name)
