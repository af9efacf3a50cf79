"""Keeps compiled steps on disk, found by what they compute, so that a later run need not trace."""
