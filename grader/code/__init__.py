"""From a file's bytes to statements, and from statements to the plan of what to run. Runs nothing."""
