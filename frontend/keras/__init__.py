"""The parts of `tf.keras` that graph scripts mix in."""
