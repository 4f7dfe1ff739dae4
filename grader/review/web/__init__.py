"""`grade review`: a local web app on the folder of a class run. docs/review.md describes it."""
