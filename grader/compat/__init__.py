"""Grades assignments that were written for nbgrader or Otter, as they are.

A student's notebook runs once, and each of the teacher's tests runs at its place in it.
"""
