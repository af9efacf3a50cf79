"""Runs input pipelines."""
