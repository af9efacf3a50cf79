"""Makes `import tensorflow` resolve to graphlift, in this process and in the Python processes it starts."""

import importlib
import os
import sys

from graphlift import legacy
from graphlift.namespace import Finder, Namespace

_LEGACY_NAMES = "GRAPHLIFT_LEGACY_NAMES"
_STARTUP_FOLDER = os.path.join(os.path.dirname(os.path.abspath(__file__)), "startup")
# The logger cannot wait for its first use, since programs reach for it through `logging.getLogger`.
_FINDER = Finder("tensorflow", preload=["graphlift.frontend.logs"], also=["horovod"])


def install_in_children(legacy_names: bool | None) -> None:
    """Set the environment so that a Python started from now on calls `install` before anything else."""
    folders = os.environ["PYTHONPATH"].split(os.pathsep) if os.environ.get("PYTHONPATH") else []
    if _STARTUP_FOLDER not in folders:
        os.environ["PYTHONPATH"] = os.pathsep.join([_STARTUP_FOLDER, *folders])
    if legacy_names is not None:
        os.environ[_LEGACY_NAMES] = str(int(legacy_names))


def install(legacy_names: bool | None = None) -> None:
    """Make `import tensorflow` give graphlift, here and in child processes. Calling it again is harmless.

    `legacy_names` says whether to restore the names that NumPy and SciPy have removed. By default they are
    restored unless GRAPHLIFT_LEGACY_NAMES is 0.
    """
    present = sys.modules.get("tensorflow")
    if present is not None and not isinstance(present, Namespace):
        raise RuntimeError(
            f"Another tensorflow is already imported ({present!r}). Restart Python and call "
            "graphlift.install() before anything imports it, or use `import graphlift.v1 as tf`."
        )
    _FINDER.activate()
    install_in_children(legacy_names)
    if os.environ.get(_LEGACY_NAMES) != "0":
        legacy.restore_names()
    # Taken out of the environment, so that no child process reports as well.
    prints, trace = (os.environ.pop(name, "") for name in ("GRAPHLIFT_PROFILE", "GRAPHLIFT_TRACE"))
    if prints not in ("", "0") or trace:
        importlib.import_module("graphlift.profiling").begin(prints not in ("", "0"), trace)
