"""A job of several processes: joining it, keeping in step, and exchanging arrays."""
