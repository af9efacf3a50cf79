"""Turns a graph into executables."""

from graphlift.lowering.targets.hardware import keep_libtpu_unloaded

# Here, since every use of a device comes through this package.
keep_libtpu_unloaded()
