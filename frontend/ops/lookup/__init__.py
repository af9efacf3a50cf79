"""Lookup tables, what fills them, and vocabularies."""
