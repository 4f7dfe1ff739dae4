"""Hand grading, or grades, to another system."""
