"""Lowers the device part of a signature to functions with symbolic sizes, for `jax.export`."""
