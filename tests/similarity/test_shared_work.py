import json
import random
import re

import pytest

import grader
from grader.assignment.catalogue import find
from grader.classroom import shared_work_flags as flags
from grader.classroom.store import Store
from grader.files.notebooks import Cell
from grader.model.settings import Limits
from grader.review.open_class import OpenClass
from grader.review.updater import Updater
from grader.similarity.authors import Author, LazyFile
from grader.similarity.compare import compare
from grader.similarity.fingerprints import content_of
from grader.similarity.handed_out import TeachersFiles, teachers_files
from grader.similarity.signs import MOST_SIGNS
from tests.classroom.course import Course, worth
from tests.helpers import ROOT, table

TASKS = range(8)
STATEMENT = "Compute the gradient of task {} by hand. Check it against finite differences."
ANSWER = (
    "The loss falls quickly while the step is small enough for the curvature. "
    "With a larger step it jumps over the valley and then slowly diverges. "
    "So I kept the smallest step that still converged within my patience. "
    "Momentum helped a little but made the curve much harder to read. "
    "In the end the plain method was good enough for this data set. "
    "A second run with another seed gave nearly the same picture."
)


def body(author, task):
    """A line that everyone writes, one of a few usual ones, and two of the author's own."""
    chance = random.Random(f"{author} {task}")
    return (
        f"    total = np.sum(x * w, axis={task}) / len(x)\n"
        f"    scale = np.usual{task}_{chance.randrange(3)}(total, keepdims=True) + 1\n"
        f"    step = np.own{chance.randrange(10**6)}(scale, w[1:]) * 2\n"
        f"    return np.own{chance.randrange(10**6)}(step, total) - w[0]"
    )


def homework(author=None, *, borrowed=(), edit=lambda code: code, answer="", output=""):
    """With no author, the handout. `borrowed` gives the author of some tasks."""
    cells = []
    for task in TASKS:
        solution = body(dict(borrowed).get(task, author), task) if author else "    raise NotImplementedError"
        code = f"def task{task}(x, w):\n    x = np.given{task}(x, dtype=float) + 0\n{solution}"
        outputs = [{"output_type": "stream", "name": "stdout", "text": [output.format(task)]}] * bool(output)
        cells.append({"cell_type": "markdown", "source": STATEMENT.format(task)})
        cells.append({"cell_type": "code", "source": edit(code), "outputs": outputs})
    return json.dumps({"cells": [*cells, {"cell_type": "markdown", "source": answer}]})


def honest(count, **extras):
    return {f"s{number:02}": homework(f"s{number}", **extras) for number in range(count)}


def source(content, name="hw.ipynb"):
    return LazyFile.of(name, content.encode())


HANDOUT = TeachersFiles([source(homework())])


def found_in(files, teachers=HANDOUT, name="hw.ipynb", teams=()):
    authors = [
        Author(label, [source(each, name)], dict(teams).get(label, "")) for label, each in files.items()
    ]
    return compare(authors, teachers, Limits())


def pairs_in(*arguments, **options):
    return [(pair.left, pair.right) for pair in found_in(*arguments, **options).pairs]


DISGUISES = {
    "none": lambda code: code,
    "comments": lambda code: '"""All my own work."""\n' + code.replace("\n", "  # as I see it\n"),
    "spaces": lambda code: code.replace(", ", ",").replace("np.sum(", "np.sum(\n        "),
    "names": lambda code: re.sub(r"\b(total|scale|step)\b", r"my_\1", code),
    "an edit": lambda code: code.replace("axis=3", "3"),
}


@pytest.mark.parametrize("teachers", [HANDOUT, TeachersFiles()], ids=["handout", "no handout"])
@pytest.mark.parametrize("size", [1, 5, 40])
@pytest.mark.parametrize("disguise", DISGUISES)
def test_a_copy_is_the_only_pair(disguise, size, teachers):
    files = honest(size) | {"z": homework("s0", edit=DISGUISES[disguise])}
    assert pairs_in(files, teachers) == [("s00", "z")]


@pytest.mark.parametrize("teachers", [HANDOUT, TeachersFiles()], ids=["handout", "no handout"])
@pytest.mark.parametrize("size", [0, 1, 2, 3, 5, 10, 40])
def test_honest_and_blank_work_is_not_flagged(size, teachers):
    assert pairs_in(honest(size) | {"x": homework(), "y": homework()}, teachers) == []


def test_two_on_a_handout_that_the_assignment_lacks_are_no_pair():
    other = {name: homework(name, answer=ANSWER) for name in "xy"}
    assert pairs_in(honest(6) | other, TeachersFiles()) == []


def test_a_borrowed_part_is_shown_on_both_sides():
    mine = homework("z", borrowed={2: "s3", 5: "s3"}, edit=lambda code: "# mine\n" + code)
    (pair,) = found_in(honest(40) | {"z": mine}).pairs
    sign = min(pair.signs, key=lambda each: each.left.cell)
    assert (pair.left, pair.right, sign.kind, sign.left.cell) == ("s03", "z", "code", 6)
    assert [sign.right.lines[at] for at in sign.right.common] == body("s3", 2).split("\n")[2:]
    assert [side.first_line + side.common[0] for side in (sign.left, sign.right)] == [5, 6]


def test_a_written_answer_is_found_though_everyone_has_the_same_code():
    def short(code):
        return code if "task0" in code else code.partition("    total")[0]

    files = {f"s{n:02}": homework("all", edit=short, answer=f"My answer is {n}.") for n in range(12)}
    files |= {name: homework("all", edit=short, answer=f"I am {name}. {ANSWER}") for name in "xy"}
    (pair,) = found_in(files).pairs
    assert (pair.left, pair.right, pair.signs[0].kind) == ("x", "y", "text")


def test_typos_are_a_sign():
    typed = {
        name: homework(name, answer=f"{name} gradeint {name} diferences {name} aggainst") for name in "xy"
    }
    assert pairs_in(honest(40) | typed) == [("x", "y")]


@pytest.mark.parametrize(
    ("output", "kinds"), [("loss {}: 0.69314718056", []), ("<Model {} at 0x7f3a5c2e91d0>", ["output"])]
)
def test_only_an_output_that_cannot_repeat_is_a_sign(output, kinds):
    found = found_in(honest(40) | {name: homework(name, output=output) for name in "xy"})
    assert [pair.signs[0].kind for pair in found.pairs] == kinds


@pytest.mark.parametrize("size", [5, 30])
@pytest.mark.parametrize("is_edited", [False, True])
def test_a_ring_is_flagged_whole_in_few_pairs(size, is_edited):
    def copy(number):
        return homework("z", edit=lambda code: code.replace("axis=3", f"{number}") if is_edited else code)

    ring = {f"z{number:02}": copy(number) for number in range(size)}
    found = found_in(honest(40 if is_edited else 10) | ring)
    assert found.rings == [sorted(ring)]
    assert len(found.pairs) == size - 1
    assert max(len(pair.signs) for pair in found.pairs) == MOST_SIGNS


def test_comments_within_a_long_statement_change_no_fingerprint_of_its_code():
    lines = ["grid = np.array([", *(f"[{n}, 1]," for n in range(15)), "])"]
    plain, commented = (
        content_of(Cell(1, between.join(lines))).fingerprints for between in ("\n", "\n\n# next\n")
    )
    assert plain == commented


def test_a_team_is_no_pair():
    files = honest(5) | dict.fromkeys("xy", homework("x"))
    assert pairs_in(files, teams={"x": "red", "y": "red"}) == []


def test_the_order_of_the_class_makes_no_difference():
    files = honest(30) | {"x": homework("s1"), "y": homework("y", borrowed={2: "s3", 5: "s3"})}
    assert found_in(files) == found_in(dict(reversed(files.items())))


def test_the_shipped_solution_is_found_and_its_handout_is_not():
    files = {
        "ann": (ROOT / "reference_solutions/linear_models.ipynb").read_text("utf-8"),
        **dict.fromkeys("xy", (ROOT / "assignments/linear_models/handout.ipynb").read_text("utf-8")),
    }
    (pair,) = found_in(files, teachers_files(find("linear_models"))).pairs
    assert (pair.left, pair.right, pair.signs[-1].kind) == ("ann", None, "shipped")


def test_a_helper_from_the_checks_is_found():
    teachers = TeachersFiles(
        HANDOUT.handouts, checks=[source("\n".join(body("t", n) for n in (1, 2, 3, 4)), "c.py")]
    )
    files = honest(10) | {"z": homework("z", borrowed=dict.fromkeys((1, 2, 3, 4), "t"))}
    assert pairs_in(files, teachers) == [("z", None)]


def predictions(seed):
    return table(enumerate(random.Random(seed).choices((0, 1), k=100)), "id,y")


@pytest.mark.parametrize(
    ("seeds", "pairs"),
    [([0, *range(20)], [("s00", "s01")]), ([0, 0, 1, 1, 2, 2, 2, *range(3, 9)], []), ([0, 0, 1], [])],
    ids=["alone in being equal", "default models", "small class"],
)
def test_equal_predictions_are_a_sign_only_where_that_is_unusual(seeds, pairs):
    assert pairs_in({f"s{at:02}": predictions(seed) for at, seed in enumerate(seeds)}, name="p.csv") == pairs


@pytest.mark.parametrize(
    "broken",
    [
        "",
        "{",
        "[1]",
        '{"cells": [{"cell_type": "code", "source": "f((", "outputs": [1, {"text": 2, "data": 3}]}]}',
    ],
)
def test_a_broken_file_is_passed_over(broken):
    assert pairs_in({"a": broken, "b": broken, "x": homework("x"), "y": homework("x")}) == [("x", "y")]


@pytest.fixture
def course(tmp_path):
    course = Course(tmp_path)
    for name, author in {"ann": "a", "bo": "a", "cy": "c"}.items():
        course.write({f"class/{name}/hw.ipynb": homework(author), f"class/{name}/submission.csv": worth(5)})
    return course


def flagged(course, files=(), **options):
    graded = course.grade(files, **options)
    return {row.student: flag.message for row in graded for flag in row.flags if flag.id == "shared_work"}


def test_a_class_run_flags_for_staff_only_and_follows_changes(course, monkeypatch):
    first = flagged(course)
    assert first["ann"] == "Has rare things in common with the work of bo."
    assert first.keys() == {"ann", "bo"}
    assert "in common" not in (course.folder / "out/students/ann.html").read_text("utf-8")
    assert Store(course.folder / "out").shared_work().pairs[0].signs[0].kind == "file"
    with monkeypatch.context() as patch:
        patch.delattr(flags, "compare")
        assert flagged(course) == first
    assert flagged(course, {"class/bo/hw.ipynb": homework("b")}) == {}


@pytest.mark.parametrize(("others", "names"), [(0, set()), (6, {"ann", "bo"})], ids=["team", "study group"])
def test_a_large_group_on_the_roster_is_no_team(course, others, names):
    roster = "name,group\nann,1\nbo,1\ncy,2\n" + "".join(f"absent{n},1\n" for n in range(others))
    assert flagged(course, {"r.csv": roster}, roster="r.csv").keys() == names


def test_each_member_of_a_team_with_one_submission_is_flagged(course):
    files = {"r.csv": "name,team\nDee,ann\nEd,ann\nbo,\ncy,"}
    assert flagged(course, files, roster="r.csv").keys() == {"Dee", "Ed", "bo"}


def test_the_flags_outlast_a_decision_that_is_applied_without_a_run(course, monkeypatch):
    flagged(course)
    course.write({"out/overrides.csv": "student,check,points\nann,quality,4"})
    monkeypatch.delattr(flags, "compare")
    Updater(OpenClass(course.folder / "out")).update()
    result = grader.load_result(course.folder / "out/results/ann.json")
    assert result.score == 4
    assert "shared_work" in [flag.id for flag in result.flags]


def test_a_copy_of_little_work_stands_out_where_everyone_elses_code_is_their_own():
    only_task_0 = homework().replace("raise NotImplementedError", "return np.sum(x * w) / len(x)", 1)
    files = honest(30, edit=lambda code: code + "\n    return np.sum(x * w) / len(x)") | {
        "blank": homework(),
        "other blank": homework(),
    }
    files |= {"ann": only_task_0, "bo": only_task_0.replace("/ len(x)", "/ len(x)  # the mean")}
    assert [(pair.left, pair.right) for pair in found_in(files, TeachersFiles()).pairs] == [("ann", "bo")]


def test_earlier_years_are_compared_with_the_class_and_not_with_each_other(course):
    files = {f"2026/{name}.ipynb": homework(author) for name, author in zip("wxyz", "ccdd", strict=True)}
    first = flagged(course, files, earlier=[course.folder / "2026"], csv_only=True)
    assert first.keys() == {"ann", "bo", "cy"}
    assert "2026: w" in first["cy"]
    pairs = Store(course.folder / "out").shared_work().pairs
    assert {(pair.left, pair.is_earlier) for pair in pairs} == {("ann", False), ("cy", True)}
    assert flagged(course, csv_only=True) == first
    assert flagged(course, forget=["earlier"], csv_only=True).keys() == {"ann", "bo"}


@pytest.mark.parametrize(("copiers", "flagged_count"), [(2, 2), (3, 3), (6, 0)])
def test_three_long_answers_are_enough_in_a_class_of_twelve(copiers, flagged_count):
    answer = "\n".join(ANSWER.split(". ")[:3])
    files = honest(12 - copiers) | {f"c{n}": homework(f"c{n}", answer=answer) for n in range(copiers)}
    names = {name for pair in found_in(files).pairs for name in (pair.left, pair.right)}
    assert names == {f"c{n}" for n in range(flagged_count)}
