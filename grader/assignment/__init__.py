"""Find and load an assignment: a folder with settings, checks, data and a reference solution."""
