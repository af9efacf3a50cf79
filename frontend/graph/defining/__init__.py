"""What it takes to define a type of op: its signature, its shape function and its builder."""
