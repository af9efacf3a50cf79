"""Graph functions. Each call puts the ops of the body into the graph that calls it."""
