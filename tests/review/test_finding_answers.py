import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

import grader
from grader.assignment.catalogue import find
from grader.classroom.journal import Journal
from grader.compat.worksheets import TeacherCell
from grader.files.notebooks import read_cells
from grader.model.settings import Limits
from grader.review.deciding import Decider
from grader.review.finding_answers import AlignedNotebook, BlankNotebook
from grader.review.groups import Groups
from grader.review.notebook_runs import BackgroundRuns
from grader.review.open_class import OpenClass
from grader.review.questions import Questions
from tests.compat.notebooks import cell, document, nbgrader_cell, question
from tests.helpers import write
from tests.review.homework import PLACEHOLDER, PLOT, text_cell, work

ASKED = [
    f"Question {word}: what does the {word} of this model tell you about it?"
    for word in ("bias", "loss", "size")
]


def cells_of(*sources):
    return read_cells("hw.ipynb", document(*map(text_cell, sources)).encode(), Limits())


TEMPLATE = BlankNotebook(
    [
        TeacherCell(each, "text", "")
        for each in cells_of(*(each for asked in ASKED for each in (asked, PLACEHOLDER)))
    ]
)
# The ways in which students answer.
WAYS = {
    "in the placeholder": lambda asked, answer: [asked, answer],
    "beside it": lambda asked, answer: [asked, f"{PLACEHOLDER} {answer}"],
    "below it": lambda asked, answer: [asked, PLACEHOLDER, answer],
    "above it": lambda asked, answer: [asked, answer, PLACEHOLDER],
    "in the prompt": lambda asked, answer: [f"{asked}\n{answer}", PLACEHOLDER],
    "with no prompt": lambda asked, answer: [answer],
    "not at all": lambda asked, answer: [asked, PLACEHOLDER],
}


@given(st.permutations(range(3)), st.tuples(*[st.sampled_from(list(WAYS))] * 3))
def test_however_a_notebook_is_rearranged_an_answer_is_shown_and_never_taken_for_blank(order, ways):
    cells = cells_of(*(each for at in order for each in WAYS[ways[at]](ASKED[at], f"Answer {at}.")))
    questions = [TEMPLATE.section(2 * at) for at in range(3)]
    for at, way in enumerate(ways):
        answer = AlignedNotebook(TEMPLATE, cells).answer(questions[at], questions)
        assert any(f"Answer {at}." in each.source for each in answer.cells) == (way != "not at all")


def test_an_answer_at_the_end_is_shown_with_the_blank_question():
    cells = cells_of(ASKED[0], PLACEHOLDER, ASKED[1], "The second.", ASKED[2], PLACEHOLDER)
    moved = [*cells_of("The first, by the way."), *cells]
    questions = [TEMPLATE.section(2 * at) for at in range(3)]
    assert AlignedNotebook(TEMPLATE, cells).answer(questions[0], questions).is_blank
    answer = AlignedNotebook(TEMPLATE, moved).answer(questions[0], questions)
    assert ([each.source for each in answer.strays], answer.is_blank) == (["The first, by the way."], False)


def answers(opened, check):
    groups = Groups(opened, BackgroundRuns(opened, trust=False))
    located = {
        each.student: groups.questions.locate(opened.submission(each))[check]
        for each in opened.results()
        if not each.is_absent
    }
    return {student: [each.source for each in found.answer.cells] for student, found in located.items()}


NBGRADER = [
    text_cell("Why is it so?"),
    nbgrader_cell("Because.", "why", "markdown", grade=True, solution=True, points=2),
]
OTTER = [*question("why", text_cell("Because."), settings="manual: true\npoints: 2")]
OTTER.insert(1, text_cell("Why is it so?"))


@pytest.mark.parametrize(
    ("teachers", "students"),
    [
        (NBGRADER, [NBGRADER[1] | {"source": "Mine."}, cell("x = 1"), NBGRADER[0]]),
        (NBGRADER, [cell("x = 1"), NBGRADER[0], text_cell("Mine.")]),
        (
            OTTER,
            [
                cell("x = 1"),
                text_cell("<!-- BEGIN QUESTION -->\n\nWhy is it so?"),
                text_cell("Mine."),
                text_cell("<!-- END QUESTION -->"),
            ],
        ),
    ],
    ids=["nbgrader, moved", "nbgrader, without metadata", "Otter"],
)
def test_the_manual_cells_of_other_tools_are_found(tmp_path, teachers, students):
    write(
        tmp_path, {"hw/hw.ipynb": document(cell("x = 1"), *teachers), "class/ann.ipynb": document(*students)}
    )
    grader.grade_class(tmp_path / "class", tmp_path / "out", assignment=tmp_path / "hw", jobs=1)
    assert answers(OpenClass(tmp_path / "out"), "why") == {"ann": ["Mine."]}


def test_with_no_handout_the_teacher_points_at_the_prompt(course):
    (course.folder / "ridge/handout.ipynb").unlink()
    write(course.folder, {"ridge/assignment.toml": "[manual]\nessay = 3\n"})
    opened = OpenClass(course.out)
    groups = Groups(opened, BackgroundRuns(opened, trust=False))
    assert len(groups.questions.locate(opened.submission(opened.result("Eva")))["essay"].answer.cells) == 9
    prompt = next(each.source for each in groups.questions.common_text if "Why ridge" in each.source)
    Decider(opened).set_prompt("essay", prompt)
    assert answers(opened, "essay")["Eva"] == ["Less overfitting."]


def test_the_same_plotting_code_after_other_code_is_not_an_equal_answer(course):
    course.hand_in({"Boris": work(plot=PLOT, scale=2), "Chen": work(plot=PLOT, scale=3)})
    course.grade()
    opened = OpenClass(course.out)
    runs = BackgroundRuns(opened, trust=False)
    for name, picture in {"Ann Lee": "one", "Boris": "one", "Chen": "another", "Пётр Иванов": ""}.items():
        run = {"outputs": {"8": [{"data": {"image/png": picture}}]}, "stops": {}}
        opened.store.write(runs.path(opened.result(name), f"{name}.ipynb"), json.dumps(run).encode())
    groups = [sorted(each.student for each in group.results) for group in Groups(opened, runs).of("plot")]
    assert sorted(groups) == [["Ann Lee", "Boris"], ["Chen"], ["Dina M Kim", "Eva", "Farid"], ["Пётр Иванов"]]


@pytest.mark.parametrize("name", ["conv_nets", "segmentation", "autoencoders"])
def test_each_built_in_question_has_a_place_in_both_handouts(name):
    opened = SimpleNamespace(assignment=find(name), journal=Journal(Path("nowhere")), results=list)
    for check, asked in Questions(opened).by_id.items():
        assert asked.definition or len(asked.in_templates) == 2, check
