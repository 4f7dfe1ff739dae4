"""Reusable judges. They see only plain values, in the grader's own process."""
