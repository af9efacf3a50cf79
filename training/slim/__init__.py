"""The parts of slim and `tf.contrib.training` that read files or drive a Session."""
