"""The interfaces by which TensorFlow 1.x programs train on several machines."""
