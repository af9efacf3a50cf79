"""`graphlift compare`: replays one run of a program under the user's TensorFlow."""
