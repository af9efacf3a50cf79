"""Kernels of the ops on SparseTensors."""
