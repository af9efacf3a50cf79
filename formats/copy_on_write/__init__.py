"""Lets a program write, rename and delete files, and see the results, while the real ones stay.

`graphlift compare` runs `calls` and `shadow` on Python 3.6, so only their annotations may be newer.
"""
