"""What the search for the line to fix needs inside a kernel."""
