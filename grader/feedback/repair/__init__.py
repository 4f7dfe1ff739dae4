"""Find the line to fix: search for one small edit of the student's own code that makes a failed check pass.

- `functions` chooses the functions that may be edited.
- `candidates` lists their edits, likeliest first.
- `screen` tries one on the failing call alone.
- `search` goes through them, and confirms a promising one with the whole check.
- `finder` spares a class the same search twice.
- `wording` tells the student the kind of change, and staff the change itself.
"""
