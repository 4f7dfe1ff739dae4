"""Checks that a teacher writes as Python functions, on a student's functions, classes and variables."""
