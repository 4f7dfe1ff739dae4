"""Read Python code without running it.

`statements` splits cells into statements, with the help of `lines` and `magics`. `names` and `imports` say what one
statement binds, reads and imports, and `index` does so for a whole file. From that, `plan` chooses what to run.
`program` holds all the files of a submission.
"""
