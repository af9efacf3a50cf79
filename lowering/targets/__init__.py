"""What depends on the kind of device: finding it, what it refuses, and what a step costs on it."""
