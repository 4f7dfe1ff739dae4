"""nbgrader's test cells."""
