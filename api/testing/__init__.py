"""What a user's own tests import: `tf.test` and `test_util`."""
