"""Rules for `frontend.ops.control`."""
