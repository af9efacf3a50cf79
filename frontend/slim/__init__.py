"""Slim, and the parts of `tf.contrib` that it gathers: layers, framework, losses and training."""
