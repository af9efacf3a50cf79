"""Runs TensorFlow 1.x graph programs on JAX and XLA."""

import importlib
from typing import Any

from graphlift.hook import install

__all__ = ["export", "install", "load", "to_jax"]

# These import JAX, which the launcher and the start-up hook must not wait for.
_LAZY = {"export": "writing", "load": "loading", "to_jax": "pure_model"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'graphlift' has no attribute '{name}'")
    return getattr(importlib.import_module(f"graphlift.training.export.{_LAZY[name]}"), name)
