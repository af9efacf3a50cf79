"""The parts of `contrib.opt` that drive a Session or a Saver, or wrap another optimizer."""
