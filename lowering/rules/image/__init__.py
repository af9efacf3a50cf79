"""Rules for images. All fold, since a pipeline runs them on each image, whatever its size."""
