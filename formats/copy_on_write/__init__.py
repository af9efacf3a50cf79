"""Lets a program write, rename and delete files, and see the results, while the real ones stay."""
