"""contrib.learn's DataFrame: named recipes for tensors, which become feature columns and an input_fn."""
