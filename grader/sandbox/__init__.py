"""Runs code that is not trusted. `host` starts and measures kernels, and `guest` runs inside them."""
