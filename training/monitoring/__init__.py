"""Sessions that initialize, restore and save by themselves, and the hooks that watch their steps."""
