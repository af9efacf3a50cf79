"""Host kernels for `frontend.ops.array`."""
