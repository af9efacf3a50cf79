"""Accumulators, barriers and staging areas: where, besides queues, a session's threads exchange tensors."""
