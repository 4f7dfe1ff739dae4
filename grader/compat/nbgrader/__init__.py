"""Reads an nbgrader assignment, and places its tests in a student's notebook."""
