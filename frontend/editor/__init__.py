"""`contrib.graph_editor`: selects ops, copies them onto other inputs, and changes what they consume."""

from __future__ import annotations
