"""`grade review`: finishing a graded class by hand. `web` has the pages, and the rest knows no HTTP."""
