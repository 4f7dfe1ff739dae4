"""nbgrader's settings count wherever nbgrader would find them."""

import json

import pytest

from grader.assignment.catalogue import find
from grader.compat.nbgrader.config import config_for
from grader.grading.grader import Grader
from grader.grading.options import Options
from grader.model.errors import AssignmentError
from tests.compat.notebooks import answer, document, graded_cell, marked
from tests.helpers import run, write

MARKERS = "c.ClearHiddenTests.begin_test_delimeter = 'HIDE'\nc.ClearHiddenTests.end_test_delimeter = 'SHOW'\n"
SOURCE = document(answer(marked("n = 6\n")), graded_cell("# HIDE\nassert n == 6\n# SHOW"))
WEAKEST_FIRST = [
    "path/jupyter_config.py",
    "home/nbgrader_config.py",
    "home/nbgrader_config.json",
    "path/nbgrader_config.py",
    "nbgrader_config.py",
    "course/nbgrader_config.py",
    "course/source/hw/nbgrader_config.py",
]


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("JUPYTER_CONFIG_DIR", str(tmp_path / "home"))
    monkeypatch.setenv("JUPYTER_CONFIG_PATH", str(tmp_path / "path"))
    monkeypatch.chdir(tmp_path)
    return write(tmp_path / "course/source/hw", {"hw.ipynb": SOURCE})


def public_code(assignment):
    return assignment.suite.runners[0].worksheet.tests[0].cases[0].public_code


def test_each_file_overrides_the_weaker_ones_and_keeps_their_other_settings(tmp_path, folder):
    write(tmp_path, {"home/jupyter_config.py": MARKERS + "c.Execute.timeout = 90\nc.Other.timeout = 5"})
    for name in WEAKEST_FIRST:
        as_json = json.dumps({"version": 1, "ClearSolutions": {"text_stub": name}})
        write(tmp_path, {name: as_json if "json" in name else f"c.ClearSolutions.text_stub = {name!r}"})
        config = config_for(folder)
        assert (config.text_stub, config.hidden, config.cell_seconds) == (name, ("HIDE", "SHOW"), 90)


def test_the_named_root_counts_only_for_its_own_assignments(tmp_path, folder):
    root = tmp_path / "other"
    write(root, {"nbgrader_config.py": MARKERS})
    write(tmp_path, {"home/nbgrader_config.py": f"c.CourseDirectory.root = {str(root)!r}"})
    assert config_for(root / "term/source/hw").hidden == ("HIDE", "SHOW")
    assert config_for(folder).hidden != ("HIDE", "SHOW")


def test_a_setting_in_the_home_folder_changes_the_fingerprint(tmp_path, folder):
    before = Grader(find(folder), Options()).fingerprint
    write(tmp_path, {"home/nbgrader_config.py": MARKERS})
    assert Grader(find(folder), Options()).fingerprint != before


def test_a_whole_copy_takes_the_settings_along_and_no_password(tmp_path, folder):
    write(tmp_path, {"home/nbgrader_config.py": MARKERS + "c.CourseDirectory.db_url = 'db://me:sesame@db'"})
    original = find(folder)
    files = original.whole_copy()
    assert b"sesame" not in b"".join(files.values())
    write(tmp_path, {"home/nbgrader_config.py": MARKERS.replace("HIDE", "ELSE")})
    copy = find(write(tmp_path / "worker/assignment/hw", files))
    assert (public_code(copy), copy.digests, copy.given) == (None, original.digests, {})


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("nbgrader_config.py", "c.a = (", "home/nbgrader_config.py: SyntaxError.*line 1"),
        ("nbgrader_config.py", "c.Execute.timeout = 1 / 0", "py, line 1: ZeroDivisionError"),
        ("nbgrader_config.json", "{", "home/nbgrader_config.json"),
        ("nbgrader_config.py", "c.ClearSolutions.text_stub = 3", "text_stub"),
    ],
)
def test_a_faulty_config_is_refused_with_its_cause(tmp_path, folder, name, content, cause):
    write(tmp_path / "home", {name: content})
    with pytest.raises(AssignmentError, match=cause):
        config_for(folder)


def test_a_config_is_run_with_its_modules(tmp_path, folder, monkeypatch):
    config = """
import os, shared, nbgrader.auth
c = get_config()
c.Authenticator.plugin_class = nbgrader.auth.JupyterHubAuthPlugin
c.Exchange.root = open("/nowhere/exchange").read()
c.Autograde.Execute.timeout = 2 * int(os.getenv("COURSE_SECONDS", "45"))
c.Autograde.exclude_overwriting = {name: shared.FILES for name in ["hw"]}
c.CourseDirectory.ignore.append("*.bak")
c.IncludeHeaderFooter.header = os.path.join(os.path.dirname(__file__), "top" + ".ipynb")
if False:
    c.ClearSolutions.text_stub = "never"
"""
    write(
        tmp_path / "course",
        {"nbgrader_config.py": config, "shared.py": "FILES = ['a.py']", "top.ipynb": SOURCE},
    )
    read = config_for(folder)
    assert (read.cell_seconds, read.students_files, read.header) == (90, {"hw": ["a.py"]}, SOURCE)
    assert (read.ignore[-2:], read.text_stub) == (("feedback", "*.bak"), "YOUR ANSWER HERE")
    with monkeypatch.context() as without_kernels:
        without_kernels.setattr("grader.sandbox.host.kernel.Kernel", None)
        assert config_for(folder) == read
    monkeypatch.setenv("COURSE_SECONDS", "1")
    assert config_for(folder).cell_seconds == 2


def test_a_working_folder_elsewhere_has_no_say(tmp_path, folder, monkeypatch):
    monkeypatch.chdir(write(tmp_path / "student", {"nbgrader_config.py": MARKERS}))
    assert config_for(folder).hidden != ("HIDE", "SHOW")


def test_a_setting_that_is_not_followed_is_refused_by_name(tmp_path, folder):
    config = "c.Autograde.post_convert_hook = print\nc.ClearHiddenTests.enabled = False\nc.LockCells.enabled = True"
    write(tmp_path / "course", {"nbgrader_config.py": config})
    with pytest.raises(
        AssignmentError, match=r'\["Autograde.post_convert_hook", "ClearHiddenTests.enabled"\]'
    ):
        public_code(find(folder))


def test_a_handout_has_the_footer_once_and_every_other_file(tmp_path, folder):
    config = "c.IncludeHeaderFooter.footer = 'end.ipynb'\nc.CourseDirectory.ignore = ['*.bak']\n" + MARKERS
    write(
        tmp_path / "course",
        {"nbgrader_config.py": config, "end.ipynb": document(graded_cell("assert n", "last", 3))},
    )
    write(folder, dict.fromkeys(("notes.pdf", "hw.pdf", "data.bak"), "%PDF"))
    assert run("handout", folder, "--out", tmp_path / "course/release/hw").returncode == 0
    assert sorted(each.name for each in (tmp_path / "course/release/hw").iterdir()) == [
        "hw.ipynb",
        "notes.pdf",
    ]
    assert find(folder).points == find(tmp_path / "course/release/hw").points == {"test": 1, "last": 3}
