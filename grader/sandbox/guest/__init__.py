"""The untrusted side: everything that shares a process with student code.

It imports nothing else from `grader`, and needs only the standard library of Python 3.9, because it also
runs on a course's own Python.
"""
