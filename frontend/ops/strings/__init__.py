"""Ops on strings, which run on the host."""
