"""Rules for `frontend.ops.array`."""
