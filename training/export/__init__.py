"""Compiled exports: writing, loading and checking them."""
