"""Probability distributions and bijectors, composed of ordinary ops."""
