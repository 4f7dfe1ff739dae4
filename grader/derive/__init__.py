"""Turn a solution into an assignment. `run.derive` is the entry point, and uses the others in this order:

- `sources` sorts the teacher's files, and `marking` puts solution markers around what a template lacks.
- `reading` finds the `tasks` in the marked code, and what students are told.
- `recording` runs the notebooks, and `assembling` turns the calls that they made into cases.
- `choosing` picks among those cases and their `variations` (of `data` and `sizes`). `variables` does so for those.
- `trials` and `observing` get the reference's answers, and `helpers` says where it stands in for a student's task.
- `trust` examines the result, `folder` writes it, and `report` tells of it.
"""
