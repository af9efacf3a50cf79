"""The published image classifiers, with the variable names of their checkpoints."""
