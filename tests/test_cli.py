import json

import pytest

from grader.cli import main
from tests.helpers import TEST_IDS, linear, notebook, run, table, write

FILES = {
    "right.ipynb": linear(),
    "partly.ipynb": linear(("return losses", "return None")),
    "wrong.ipynb": linear(("2 * self.l2_coef", "self.l2_coef")),
    "ones.csv": table((i, 1) for i in TEST_IDS),
    "escapes.ipynb": notebook(
        "def grad_f(r):\n    raise ValueError('\\x1b[2J[red]\\n::error::x ##[group]y')  # \x1b[31m"
    ),
}


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("right.ipynb", 0),
        ("partly.ipynb", 0),
        ("wrong.ipynb", 1),
        ("wrong.ipynb --min-score 8", 0),
        ("wrong.ipynb --min-score 8.5", 1),
        ("ones.csv", 0),
        ("ones.csv --min-score 3", 2),
        ("ones.csv --min-score 6", 1),
        ("ones.csv --assignment linear_models", 2),
        ("right.ipynb --assignment nothing", 2),
        ("right.ipynb --limit nothing=1", 2),
        ("right.ipynb --jobs 2", 2),
        ("right.ipynb wrong.ipynb", 2),
    ],
)
def test_exit_status(tmp_path, arguments, status):
    done = run(*arguments.split(), cwd=write(tmp_path, FILES))
    assert (done.returncode, "Traceback" in done.stderr) == (status, False)


def test_the_report_says_what_is_wrong_where_and_gives_a_hint(tmp_path):
    report, _, found = run("wrong.ipynb", cwd=write(tmp_path, FILES)).stdout.partition("\nWhere to look:")
    assert "grad_l2 = self.l2_coef * penalised" in found
    assert report.endswith(
        "✗ elastic_get_grad    0/2  The gradient with L1 and L2 penalties\n"
        "    The L2 term is half of what it should be.\n"
        "    cell 10, line 7 (the cell starts with “class MyElasticLogisticRegression(MyLog…”):\n"
        "        def get_grad(self, X_batch, y_batch, predictions):\n"
        "    Hint: Differentiate it again, and watch the constant factors.\n"
        "\nScore: 8/10\n"
    )


def test_the_record_has_the_documented_fields(tmp_path):
    record = json.loads(run("wrong.ipynb", "--json", cwd=write(tmp_path, FILES)).stdout)
    assert (
        record.items()
        >= {
            "schema": 1,
            "student": "wrong",
            "assignment": "linear_models",
            "score": 8,
            "max_score": 10,
        }.items()
    )
    assert (
        record["checks"][-1].items()
        >= {"status": "failed", "score": 0, "max_score": 2, "mistake": "l2_scale"}.items()
    )
    assert (record["metrics"], record["notes"], len(record["submission_hash"])) == ({}, [], 64)


def test_student_text_commands_neither_the_terminal_nor_ci(tmp_path):
    shown = run("escapes.ipynb", cwd=write(tmp_path, FILES)).stdout
    assert "[2J[red]" in shown
    assert not any(command in shown for command in ("\x1b", "::", "##["))


@pytest.mark.parametrize(
    "command",
    ["export term g=1 --out", "export csv g -o", "handout linear_models --out", "hw.py --html", ". --junit"],
)
def test_no_output_is_named_as_a_workbook(command, tmp_path, capsys):
    assert main([*command.split(), str(tmp_path / "grades.XLSX")]) == 2
    assert "would not be a workbook" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
