"""The trusted side of a run: starts kernels, holds them to their limits, and calls into them."""
