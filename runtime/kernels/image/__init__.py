"""Kernels for image files and bounding boxes."""
