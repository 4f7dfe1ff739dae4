"""Reads an Otter assignment, and places its tests in a student's notebook."""
