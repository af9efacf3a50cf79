"""What a model is served as: its outputs, its input receivers, and the op that calls compiled code."""
