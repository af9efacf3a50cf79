"""`tf.train.Checkpoint`: checkpoints whose keys are paths through objects, and not names of variables."""
