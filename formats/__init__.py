"""Bytes on disk. Knows no graph."""
