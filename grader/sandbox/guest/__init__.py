"""The untrusted side: all that shares a process with student code. It imports nothing else from grader."""
