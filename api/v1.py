"""`import graphlift.v1 as tf`: the `tensorflow` namespace under a name of its own."""

import sys

import graphlift.support.sessions  # noqa: F401
from graphlift.namespace import Finder

_finder = Finder(__name__)
_finder.activate()
sys.modules[__name__] = _finder.module("tf")
