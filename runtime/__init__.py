"""Session and all that holds state."""
