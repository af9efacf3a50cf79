"""Steps on several devices."""
