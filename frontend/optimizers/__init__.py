"""Optimizers, and what goes with them: slots, the global step, schedules and moving averages."""
