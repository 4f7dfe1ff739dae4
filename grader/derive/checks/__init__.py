"""Checks that were derived from a solution. docs/deriving.md describes them for teachers.

`loading` makes them from the stored `cases`. `playing` makes a case's calls, and `judging` compares the answers
with the reference's: `differences` finds what differs, `leniency` decides what is accepted, and `chance` judges
random answers. `variables` has the check of a variable.
"""
