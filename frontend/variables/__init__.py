"""Variables, and the scopes that name and share them."""
