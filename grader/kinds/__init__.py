"""One package for each kind of check."""
