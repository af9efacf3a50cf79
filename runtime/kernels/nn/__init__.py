"""Kernels of the ops of neural networks."""
