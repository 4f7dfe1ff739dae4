"""The web app of `grade review`. docs/review.md describes its screens."""
