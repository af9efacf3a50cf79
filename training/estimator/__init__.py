"""Estimator: training, evaluation, prediction and export from one model function."""
