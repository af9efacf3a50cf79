"""Kernels of accumulators, barriers and staging areas."""
