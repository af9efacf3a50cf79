"""TPUEstimator and its companions."""
