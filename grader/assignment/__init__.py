"""An assignment is a folder: its settings, its checks and its data, and the tools for its author."""
