"""The one way out to students, for handouts, self-check folders, public bundles and feedback.

`file_uses` watches which files students need. `secrets` knows what they must not see, and `gate` looks for it.
"""
