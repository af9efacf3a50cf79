"""The parts of tensorflow_transform that describe a table and split its batches into rows."""
