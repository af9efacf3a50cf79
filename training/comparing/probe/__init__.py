"""The part of `graphlift compare` that runs inside the user's program, on both sides.

It must work on Python 3.6 with only TensorFlow and NumPy. `bundle.py` takes out the annotations; the rest may
use nothing newer.
"""
