"""Rare things that submissions have in common. docs/shared-work.md gives the rules."""
