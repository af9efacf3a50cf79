"""SavedModels, and the other artefacts that hold a graph or its variables."""
