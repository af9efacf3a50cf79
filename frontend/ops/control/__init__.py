"""Ops that decide what runs, and in which order."""
