"""`python -m graphlift`, the same as the `graphlift` command."""

from graphlift.cli import main

if __name__ == "__main__":
    main()
