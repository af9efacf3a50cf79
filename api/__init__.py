"""Runs TensorFlow 1.x graph programs on JAX and XLA."""
