"""The untrusted side: everything that shares a process with student code.

server.py starts a kernel, confine.py locks it down, and agent.py then answers the grader's requests.

Guest code imports only other guest code, and needs only the standard library of Python 3.9, because it also
runs on a course's own Python.
"""
