"""Builds graphs. Runs nothing, and imports no JAX."""

import graphlift.frontend.ops.operators  # noqa: F401 (any tensor may meet an operator)
