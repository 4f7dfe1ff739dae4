"""Render results for people and for other systems. Nothing here computes a grade."""
