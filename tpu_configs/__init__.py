"""Descriptions of TPU generations, and the names of their slices."""
