"""Watches how a notebook trains its model, inside its kernel. This gives advice, never points."""
