import json

import pytest

from grader.files.notebooks import read_cells
from grader.model.errors import InputError
from grader.model.settings import Limits
from tests.helpers import RIGHT_GRAD_F, check, graded, notebook, run

GOOD = notebook(RIGHT_GRAD_F + "  # градиент")
IN_R = json.dumps(
    {
        "cells": [{"cell_type": "code", "source": "x <- 1"}],
        "metadata": {"kernelspec": {"name": "ir", "language": "R"}},
    }
)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"hello", "not valid JSON"),
        (b"\x89PNG\xff\xfe", "not valid JSON"),
        (GOOD[:150], "cut short"),
        (b"\n<!DOCTYPE html><html>", "web page"),
        (b"[1, 2]", "not a notebook"),
        (b"7", "not a notebook"),
        (b'{"cells": [3]}', "not a notebook"),
        (IN_R.encode(), "written in R"),
        (b"[" * 100_000, "nesting = 100"),
        (b'{"cells": [], "metadata": ' + b"[" * 200 + b"]" * 200 + b"}", "nesting = 100"),
        (notebook("x = 1\n" * 500_000), "code_mb = 2"),
        (notebook("print(1)"), "--assignment"),
        (None, "no such file"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_input_gets_one_line_and_exit_2(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "bad.ipynb").write_bytes(content)
    done = run(tmp_path / "bad.ipynb")
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert cause in done.stderr


def test_a_file_past_the_size_limit_is_refused():
    with pytest.raises(InputError, match="file_mb"):
        read_cells("big.ipynb", GOOD + b" " * 2000, Limits(file_mb=0.001))


@pytest.mark.parametrize(
    "content",
    [
        b"\xef\xbb\xbf" + GOOD,
        GOOD.decode().encode("utf-16"),
        GOOD.replace(b"\\n", b"\\r\\n"),
        GOOD.replace(
            b'"metadata": {},\n "nbformat"', b'"metadata": {"kernelspec": {"name": "conda-ml"}},\n "nbformat"'
        ),
        json.dumps(
            {"cells": [{"cell_type": "code", "source": RIGHT_GRAD_F.splitlines(True), "odd": 1}]}
        ).encode(),
        json.dumps(
            {
                "nbformat": 3,
                "worksheets": [
                    {"cells": [{"cell_type": "heading"}, {"cell_type": "code", "input": RIGHT_GRAD_F}]}
                ],
            }
        ).encode(),
    ],
    ids=["bom", "utf16", "crlf", "unknown kernel", "invalid", "format 3"],
)
def test_an_odd_notebook_grades_normally(tmp_path, content):
    assert check(graded(tmp_path, content), "grad_f").status == "passed"


def test_a_colab_export_grades_with_its_commented_out_cells(tmp_path):
    timed = "".join(f"# {line}\n" for line in RIGHT_GRAD_F.splitlines())
    script = f'"""Задание"""\n!pip install x\nbroken = \n# Commented out IPython magic.\n# %%time\n{timed}\nprint(1)\n'
    result = check(graded(tmp_path, script.encode("cp1251"), "export.py"), "grad_f")
    assert (result.status, result.place.cell, result.place.line) == ("passed", None, 7)


def test_cyrillic_grades_in_the_c_locale(tmp_path):
    path = tmp_path / "работа" / "Иванов.ipynb"
    path.parent.mkdir()
    path.write_bytes(notebook("def grad_f(r):\n    raise ValueError('Что-то не так')"))
    done = run(path, LC_ALL="C", PYTHONUTF8=0, PYTHONCOERCECLOCALE=0)
    assert done.returncode == 1
    assert "Иванов.ipynb" in done.stdout
    assert "ValueError: Что-то не так" in done.stdout
    run(path.parent, cwd=tmp_path, LC_ALL="C", PYTHONUTF8=0, PYTHONCOERCECLOCALE=0)
    assert (tmp_path / "grades/students/Иванов.html").exists()
