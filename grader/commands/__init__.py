"""One module for each command: its arguments, and `run`. Heavy imports wait until it runs."""
