"""What every kind of check is built from. All of it runs in the grader's own process, never in a kernel."""
