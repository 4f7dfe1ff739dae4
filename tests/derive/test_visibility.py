"""What someone else can see is compared, what is only the author's is not, and the teacher can change which."""

import shutil
import tomllib

import pytest

from grader.cli import main
from grader.derive.reading import MarkedSolution
from grader.files.notebooks import Cell
from tests.derive.conftest import Lesson

STATE = [
    "import io\nimport numpy as np",
    '''
    def shrink(x, by):
        ### BEGIN SOLUTION
        return x / by, (x, by)
        ### END SOLUTION

    def unshrink(above, note):
        ### BEGIN SOLUTION
        return above / note[1]
        ### END SOLUTION

    def spread(x):
        ### BEGIN SOLUTION
        cache = x.max() - x.min()
        return x.min(), cache
        ### END SOLUTION

    def centre(x):
        ### BEGIN SOLUTION
        return x - x.mean(), {"middle": x.mean(), "x": x + 0}
        ### END SOLUTION

    class Box:
        def __init__(self, value):
            self.value, self.slope = value, 0 * value

        def rows(self):
            return self.last

    class Gain:
        def __init__(self):
            self.boxes = [Box(np.array([1.5, -0.5, 2.0]))]

        def apply(self, x):
            ### BEGIN SOLUTION
            self.last = x
            return x * self.boxes[0].value
            ### END SOLUTION

        def learn(self, above):
            """Keep the mean of `above` as `level`."""
            ### BEGIN SOLUTION
            self.boxes[0].slope += above * self.last
            self.level = above.mean()
            ### END SOLUTION

    def headline(stream):
        ### BEGIN SOLUTION
        return stream.getvalue().splitlines()[0]
        ### END SOLUTION

    def numbered():
        ### BEGIN SOLUTION
        return 7000, {f"word{n}": n for n in range(7000)}
        ### END SOLUTION
    ''',
    """
    x = np.array([0.5, -1.5, 2.5])
    out, note = shrink(x, 2.5)
    unshrink(x + 1, note)
    spread(x)
    centre(x)
    gain = Gain()
    gain.apply(x)
    gain.learn(x + 2)
    print(gain.boxes[0].slope, numbered()[1]["word5"])
    page = io.StringIO()
    page.write("first\\nsecond")
    headline(page)
    headline(io.StringIO("only"))
    """,
]
OWN_NOTE = [("(x, by)\n", "{'by': by}\n"), ("note[1]", "note['by']")]
OWN_ATTRIBUTE = [("self.last = x", "self.kept = x"), ("* self.last", "* self.kept")]


def outcomes(result):
    return {each.id: each.cause or each.status for each in result.checks if each.status != "passed"}


@pytest.mark.parametrize(
    ("replacements", "lost"),
    [
        ([*OWN_NOTE, *OWN_ATTRIBUTE, ("in range(7000)", "in reversed(range(7000))")], {}),
        (
            [
                ("x.min(), cache", "x.min(), -cache"),
                ("+= above * self.last", "+= above"),
                ("splitlines()[0]", "splitlines()[-1]"),
                ('f"word{n}"', 'f"word{n}".replace("6999", "x")'),
            ],
            dict.fromkeys(["spread", "Gain.learn", "headline", "numbered"], "failed"),
        ),
        (
            [('{"middle": x.mean(), "x": x + 0}', "x.mean()"), ("self.level = above.mean()", "pass")],
            {"centre": "question", "Gain.learn": "question"},
        ),
    ],
)
def test_only_what_others_can_see_is_compared(lesson_of, replacements, lost):
    assert outcomes(lesson_of(STATE).grade(*replacements)) == lost


def test_the_teachers_edits_of_what_is_private_count_and_are_kept(tmp_path):
    cells = [STATE[0], STATE[1].partition("def centre")[0], STATE[2].partition("centre(x)")[0]]
    lesson = Lesson(tmp_path, cells)
    path = lesson.folder / "tasks.toml"

    def private():
        return {name: each.get("private") for name, each in tomllib.loads(path.read_text())["tasks"].items()}

    assert private() == {"shrink": ["result[1]"], "unshrink": None, "spread": None}
    edited = path.read_text().replace('private = ["result[1]"]', "private = []")
    path.write_text(edited.replace("[tasks.spread]", '[tasks.spread]\nprivate = ["result[1]"]'))
    changes = [*OWN_NOTE, ("x.min(), cache", "x.min(), -cache")]
    assert outcomes(lesson.grade(*changes)) == {}
    main(["new", str(lesson.folder)])
    assert private() == {"shrink": [], "unshrink": None, "spread": ["result[1]"]}
    assert outcomes(lesson.grade(*changes)) == {"shrink": "failed"}


def test_a_private_name_of_no_known_form_is_refused(lesson_of, tmp_path, capsys):
    folder = shutil.copytree(lesson_of(STATE).folder, tmp_path / "hw")
    (folder / "tasks.toml").write_text('[tasks.spread]\nprivate = ["cache"]\n')
    assert main(["new", str(folder)]) == 2
    assert "private[0]" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("call", "draws"),
    [
        ("np.random.gamma(2)", True),
        ("x.sample(3)", True),
        ("np.random.shuffle(x)", True),
        ("shuffle(x)", False),
        ("self.dropout(x)", False),
        ("grand_total(x)", False),
    ],
)
def test_only_a_librarys_random_function_makes_a_task_random(call, draws):
    code = f"def shuffle(x): ...\ndef f(x):\n    ### BEGIN SOLUTION\n    return {call}\n    ### END SOLUTION"
    assert MarkedSolution({"hw.py": [Cell(None, code)]}, [], []).tasks["f"].draws == draws
