"""The folder that goes on PYTHONPATH, so that each new Python runs the `sitecustomize` in it."""
