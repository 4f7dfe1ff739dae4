"""Find the line to fix: search for one small edit of the student's own code that makes a failed check pass.

- `finder` is the entry point. It spares a class the same search twice.
- `functions` chooses the functions that may be edited.
- `candidates` lists their edits, likeliest first.
- `quick_trial` tries one on the failing call alone.
- `search` goes through them, and confirms a promising one with the whole check.
- `wording` tells the student the kind of change, and staff the change itself.
"""
