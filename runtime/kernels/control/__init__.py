"""Conds and loops that are driven from the host."""
