"""Tools for the author of an assignment: a starter folder, the handout, the public copy and `grade verify`."""
