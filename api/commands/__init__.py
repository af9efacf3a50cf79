"""The sub-commands of `graphlift`. Each imports its work when it runs, since `run` must start at once."""
