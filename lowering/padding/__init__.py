"""Runs a jaxpr whose sizes are symbolic on arrays that are padded to sizes that are not.

Along each changing axis the first entries are the true ones and the rest are arbitrary. Each primitive's rule
keeps that so, and masks the rest wherever it would reach a true entry. Any other primitive that meets a
changing size is refused.
"""
