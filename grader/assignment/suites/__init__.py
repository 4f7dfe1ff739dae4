"""nbgrader and Otter assignments: recognise one on disk, and read its notebooks, tests and files."""
