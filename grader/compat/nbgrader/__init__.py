"""Read an nbgrader assignment, and place its tests in a student's notebook."""
