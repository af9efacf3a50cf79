"""Runs TensorFlow 1.x graph programs on JAX and XLA."""

from graphlift.hook import install

__all__ = ["install"]
