"""Explain a failed check: what went wrong, how to repeat it, and which line to fix.

- `relations`, `crashes` and `undefined_names` say what went wrong.
- `failure` finds the call that went wrong, and `snippets` writes it out as Python with the help of `literals`.
- `repair` searches for the line to fix, with `guest` as its part inside the kernel.
"""
