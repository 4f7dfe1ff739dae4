"""Checks that a teacher writes as Python functions, on a student's functions, classes and variables.

- `declare` holds what `@check` says about a function.
- `check` runs one and reports its outcome. Start reading at `DefinitionCheck.run`.
- `selection` chooses the attempts to make, and the one that counts.
- `attempt` calls the check's function on one run of the student's code.
- `whose_fault` tells a student's mistake from a bug in the check.
- `verdict` turns a mistake into a result.
- `own_work` looks for forbidden libraries and finite differences behind a right answer.
"""
