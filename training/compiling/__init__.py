"""`graphlift compile`: what a training step, or an export, needs on a TPU that is not here."""
