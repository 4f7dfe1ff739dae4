"""Grade a whole class. Start reading at `run.run_class`, which takes these steps in order.

1. `gather` finds each student's files, with `layouts`, `manifest` or `nbgrader_folders`.
2. `intake` picks the files to grade (`choose`), and copies them into the --out folder (`store`, `register`).
3. `people` decides who each row of the gradebook is, with `identity`, `roster_matching` and `labels`.
4. `class_grading` reuses stored results, and grades the rest through `schedule` and `pools`.
5. `importing` takes the teacher's sheets (`decisions`) into the `journal`, which `adjustments` applies to each result.
6. `concerns` lists what still needs a person.
"""
