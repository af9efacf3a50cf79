"""Each family of ops: its definitions, shape functions and public functions."""
