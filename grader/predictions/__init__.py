"""Checks of a file of predictions, which the student hands in or their notebook writes."""
