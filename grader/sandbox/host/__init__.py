"""The trusted side of a run: starts kernels, holds them to their limits, and calls into them.

Start at sandbox.py. A Sandbox runs statements in a Kernel, whose process a Launcher starts and a Meter
measures.
"""
