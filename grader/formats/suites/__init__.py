"""Assignments written for nbgrader or Otter: their notebooks, tests and files. Nothing here runs a test."""
