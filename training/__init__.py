"""What drives a Session."""
