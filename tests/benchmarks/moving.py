"""Run a small course with the real nbgrader, move it to `grade`, and send our feedback through its exchange.

usage: python -m tests.benchmarks.moving WORK_FOLDER [NBGRADER_PROGRAM]

It fails unless both gradebooks are the same, gradebook.db is unchanged, and each student fetches their own page.
"""

import csv
import sys
import tempfile
from pathlib import Path

from tests.benchmarks.measure import GRADE, run
from tests.benchmarks.peers import install
from tests.compat.notebooks import answer, document, graded_cell, nbgrader_cell
from tests.helpers import write

CONFIG = """
c = get_config()
c.CourseDirectory.course_id = "ml"
c.Exchange.root = {exchange!r}
c.Exchange.cache = {cache!r}
c.LateSubmissionPlugin.penalty_method = "zero"
"""
# In the order in which they hand in. The deadline falls after the second, and eve hands in nothing.
ANSWERS = {"ann": "2 * x", "bob": "x * x", "cat": "x + x", "dan": "x * 2"}
SET_DEADLINE = """
from datetime import datetime, timezone
from nbgrader.api import Gradebook
with Gradebook("sqlite:///gradebook.db", "ml") as book:
    book.update_or_create_assignment("ps1", duedate=datetime.now(timezone.utc).replace(tzinfo=None))
    book.add_student("eve", first_name="Eve", last_name="Fox", email="eve@example.org")
    book.add_student("dan")
    book.add_submission("ps1", "dan")
    book.grant_extension("ps1", "dan", days=2)
"""
# As the formgrader does.
MARK = """
from nbgrader.api import Gradebook
with Gradebook("sqlite:///gradebook.db", "ml") as book:
    for student, points in {"ann": 3, "bob": 1.5, "cat": 2, "dan": 2.5}.items():
        book.find_grade("essay", "hw", "ps1", student).manual_score = points
        book.find_comment("essay", "hw", "ps1", student).manual_comment = f"On the essay of {student}."
        book.find_comment("answer", "hw", "ps1", student).manual_comment = f"On the code of {student}."
    book.find_grade("test", "hw", "ps1", "ann").extra_credit = 0.5
    book.find_grade("test", "hw", "ps1", "bob").manual_score = 1
    book.db.commit()
"""


def notebook(body, essay):
    return document(
        answer(f"def twice(x):\n    {body}"),
        graded_cell(
            "assert twice(2) == 4\n### BEGIN HIDDEN TESTS\nassert twice(3) == 6\n### END HIDDEN TESTS",
            points=2,
        ),
        nbgrader_cell(essay, "essay", "markdown", grade=True, solution=True, points=3),
    )


def teach(nbgrader, course):
    """Release, hand in, collect, autograde and mark, all with nbgrader."""
    python = nbgrader.with_name("python")
    solution = "### BEGIN SOLUTION\n    return 2 * x\n    ### END SOLUTION"
    write(course, {"source/ps1/hw.ipynb": notebook(solution, "Because it adds x to itself.")})
    run([nbgrader, "generate_assignment", "ps1"], cwd=course)
    run([nbgrader, "release_assignment", "ps1"], cwd=course)
    released = (course / "release/ps1/hw.ipynb").read_text("utf-8")
    for student, code in ANSWERS.items():
        if student == "cat":
            run([python, "-c", SET_DEADLINE], cwd=course)
        solved = released.replace("raise NotImplementedError()", f"return {code}")
        home = write(
            course.parent / student, {"ps1/hw.ipynb": solved.replace("YOUR ANSWER HERE", "It doubles.")}
        )
        run([nbgrader, "submit", "ps1", "--student", student], cwd=home)
    run([nbgrader, "collect", "ps1"], cwd=course)
    run([nbgrader, "autograde", "ps1"], cwd=course)
    run([python, "-c", MARK], cwd=course)
    run([nbgrader, "export"], cwd=course)


def gradebook(path, student, *columns):
    with path.open(encoding="utf-8-sig") as file:
        return {row[student]: [float(row[each]) for each in columns] for row in csv.DictReader(file)}


def main(work, nbgrader):
    root = Path(tempfile.mkdtemp(dir=work))
    (root / "exchange").mkdir()
    (root / "exchange").chmod(0o777)
    for who in ("course", *ANSWERS):
        config = CONFIG.format(exchange=str(root / "exchange"), cache=str(root / who / "cache"))
        write(root / who, {"nbgrader_config.py": config})
    course = root / "course"
    teach(nbgrader, course)
    stored = (course / "gradebook.db").read_bytes()
    run([GRADE, "submitted", "--assignment", "source/ps1"], cwd=course)
    theirs = gradebook(course / "grades.csv", "student_id", "score", "late_submission_penalty", "max_score")
    ours = gradebook(course / "grades/gradebook.csv", "student", "score", "late_penalty", "max_score")
    print(f"score, penalty, maximum\nnbgrader {theirs}\ngrade    {ours}")
    assert ours == theirs
    assert theirs["cat"][1] > 0 == theirs["dan"][1]
    run([GRADE, "export", "nbgrader-feedback", "grades"], cwd=course)
    assert (course / "gradebook.db").read_bytes() == stored
    run([nbgrader, "release_feedback", "ps1"], cwd=course)
    for student in ANSWERS:
        run([nbgrader, "fetch_feedback", "ps1"], cwd=root / student)
        (page,) = (each.read_text("utf-8") for each in (root / student).glob("ps1/feedback/*/hw.html"))
        assert f"On the essay of {student}." in page
        assert f"On the code of {student}." in page
        assert "twice(3)" not in page
    print(f"Each of {len(ANSWERS)} students fetched their own page. The course is in {course}.")


if __name__ == "__main__":
    folder = Path(sys.argv[1]).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    main(folder, Path(sys.argv[2]).absolute() if sys.argv[2:] else install(folder, "nbgrader") / "nbgrader")
