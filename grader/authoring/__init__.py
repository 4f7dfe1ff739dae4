"""Tools for the author of an assignment: a starter, handouts and verification."""
