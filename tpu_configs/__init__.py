"""The place for descriptions of TPU generations."""
