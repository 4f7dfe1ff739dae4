"""The code that derived checks run inside a kernel.

`recorder` and `descriptions` note the calls that a teacher's notebook makes, and `probes` examines the
reference. `replay` sets up a call again, for the reference and for a student alike.
"""
