"""The forms in which TensorFlow writes a graph and graphlift does not, and their translation."""
