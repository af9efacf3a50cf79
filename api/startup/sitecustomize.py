"""Installs the import hook as Python starts, then runs the `sitecustomize` that this one hides.

Every Python that a program starts inherits this file, so it keeps to syntax that old versions can read.
"""

import os
import sys

_this = sys.modules[__name__]
_folder = os.path.dirname(os.path.abspath(__file__))
sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != _folder]

try:
    import graphlift
except ImportError as error:
    # A Python that has no graphlift, such as a real TensorFlow's, is left as it is.
    if not str(error).replace("'", "").endswith("No module named graphlift"):
        raise
else:
    graphlift.install()
    if "GRAPHLIFT_COMPILE_JOB" in os.environ:
        from graphlift.training.compiling.startup import begin

        begin()

del sys.modules[__name__]
try:
    __import__(__name__)
except ImportError as error:
    if getattr(error, "name", __name__) != __name__:
        raise
finally:
    sys.modules.setdefault(__name__, _this)
