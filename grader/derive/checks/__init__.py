"""Checks that were derived from a solution. docs/deriving.md describes them for teachers.

`cases` is what is stored, and `settings` is what the teacher says about it. `playing` makes a case's calls,
and `judging` holds them to the reference's answers, with `matching` for values and `chance` for random ones.
"""
