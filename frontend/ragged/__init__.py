"""Tensors whose rows differ in length, composed of ordinary ops on their values and row splits."""

import graphlift.frontend.ragged.overloads
import graphlift.frontend.ragged.specs  # noqa: F401 (it lets datasets hold ragged tensors)
