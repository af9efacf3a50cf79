"""Builds graphs. Runs nothing, and imports no JAX."""
