"""Metrics: statistics that local variables gather over many batches."""
