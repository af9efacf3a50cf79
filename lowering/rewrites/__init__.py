"""Changes to how a step is computed that make it quicker to compile or to run, and keep its results."""
