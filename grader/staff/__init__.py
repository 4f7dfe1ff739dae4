"""Finishing a graded class by hand: what `grade review` reads, groups and decides. The pages are in `web`."""
