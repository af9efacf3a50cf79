"""The ready-made estimators: linear, deep, both together, and a baseline."""
