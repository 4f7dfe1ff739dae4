"""The self-check and the Python API, in a real kernel."""

import json
import re
import sys

import nbformat
import pytest
from jupyter_client import AsyncKernelManager
from jupyter_client.kernelspec import KernelSpec
from nbclient import NotebookClient

from tests.helpers import PREDICT, RIGHT_GRAD_F, WRONG_GRAD_F, environment, linear, notebook, write

SELF_CHECK = "import grader; grader.check()"


def last_output(folder, *sources):
    document = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(source) for source in sources])
    manager = AsyncKernelManager()
    manager._kernel_spec = KernelSpec(
        argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    )
    NotebookClient(document, manager, allow_errors=True).execute(
        cwd=folder, env=environment(), cleanup_kc=True
    )
    shown = "".join(output.get("text") or output.get("evalue", "") for output in document.cells[-1].outputs)
    return re.sub(r"\x1b\[[\d;]*m", "", shown)


@pytest.mark.parametrize(
    ("cells", "mark"), [((WRONG_GRAD_F, RIGHT_GRAD_F), "✓"), ((RIGHT_GRAD_F, WRONG_GRAD_F), "✗")]
)
def test_the_self_check_grades_the_latest_definition(tmp_path, cells, mark):
    shown = last_output(tmp_path, *cells, "%time x = 1", SELF_CHECK)
    assert shown.startswith("Unofficial")
    assert f"{mark} grad_f" in shown


def test_in_colab_it_grades_the_cells_that_are_there_and_not_a_deleted_one(tmp_path):
    uses_helper = "def grad_f(r):\n    return helper(r)"
    reply = {"ipynb": json.loads(notebook(uses_helper, SELF_CHECK))}
    write(
        tmp_path,
        {
            "google/colab/__init__.py": "",
            "google/colab/_message.py": f"def blocking_request(kind, request, timeout_sec):\n    return {reply!r}",
        },
    )
    shown = last_output(tmp_path, RIGHT_GRAD_F.replace("grad_f", "helper"), uses_helper, SELF_CHECK)
    assert "NameError: name 'helper' is not defined" in shown


def test_it_runs_on_the_students_own_data_in_their_language(tmp_path, data):
    write(tmp_path, {f"data/{name}": (data / name).read_bytes() for name in ("train.csv", "test.csv")})
    shown = last_output(
        tmp_path, PREDICT.replace("/content/", "data/"), "import grader; grader.check(lang='ru')"
    )
    assert ("✓ submission_format" in shown, "Нет файла с ответами" in shown, "учебных" in shown) == (
        True,
        True,
        False,
    )


def test_the_python_api_works_inside_a_kernel(tmp_path):
    write(tmp_path, {"class/a.ipynb": linear(), "class/b.ipynb": notebook(RIGHT_GRAD_F)})
    code = "import grader\nprint(grader.grade('class/a.ipynb').score, grader.grade_class('class').to_dataframe()['score'].to_dict())"
    assert last_output(tmp_path, code) == "10 {'a': 10, 'b': 1}\n"
