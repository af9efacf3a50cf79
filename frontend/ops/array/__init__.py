"""Ops that move elements about without computing on them."""
