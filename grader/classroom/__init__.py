"""Grade a whole class: find the submissions, schedule them, store results, apply the teacher's word."""
