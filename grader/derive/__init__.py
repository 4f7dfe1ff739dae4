"""Turn a solution into an assignment. `run.derive` is the entry point, and uses the others in this order:

1. `sources` sorts the teacher's files, and `marking` puts solution markers around what a template lacks.
2. `finding` finds the `tasks` in the marked code, and `reading` what students are told.
3. `recording` runs the notebooks, and `assembling` turns the calls that they made into cases.
4. `choosing` picks among those cases and their `variations` of `data`, `sizes` and `settings`, and adds
   `secret_cases`. `variables` makes
   the case of a variable.
5. `trials` and `observing` get the reference's answers, and `helpers` says where it stands in for a student's task.
6. `survey` plays the cases on samples of real work, and `calibration` keeps the fair ones.
7. `trust` tests the new checks, `folder` writes them, and `report` describes them.

The `checks` package grades students with the result, and `guest` is the code that runs inside a kernel.
"""
