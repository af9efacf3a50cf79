"""Host kernels for `frontend.ops.linalg`."""
