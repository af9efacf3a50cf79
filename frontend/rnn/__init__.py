"""Recurrent cells, the wrappers around them, and the drivers that run them over sequences."""
