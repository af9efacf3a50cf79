"""Distribution strategies: an Estimator's model, built once for each device."""
