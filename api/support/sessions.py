"""Lets Keras's backend open a Session when a program has none, as the frontend cannot import the runtime."""

import importlib

from graphlift.frontend.graph import sessions

sessions.OPENERS.append(
    lambda graph: importlib.import_module("graphlift.runtime.session").Session(graph=graph)
)
