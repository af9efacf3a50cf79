"""Rules for `frontend.ops.math`."""
