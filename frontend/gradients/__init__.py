"""Symbolic differentiation."""
