"""Turns a graph into executables."""
