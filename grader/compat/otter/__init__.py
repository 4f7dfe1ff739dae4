"""Read an Otter assignment, and place its tests in a student's notebook."""
