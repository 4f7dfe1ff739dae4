"""Explains a failed check: what went wrong, how to repeat it, and which line to fix."""
