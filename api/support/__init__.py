"""The parts of the namespace that have nothing to do with graphs: flags, versions, decorators."""
