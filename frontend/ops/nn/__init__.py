"""The ops of neural networks: `tf.nn`."""
