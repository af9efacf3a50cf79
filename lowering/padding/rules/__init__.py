"""How each JAX primitive runs on padded arrays."""
