"""Builds input pipelines."""
