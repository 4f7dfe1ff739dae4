"""What the nbgrader and Otter kinds share: a student's notebook runs once, and each test runs at its place in it.

A test runs in a kernel of its own, the tester, unless the teacher's files show that it cannot.
"""
