import csv
import io
from dataclasses import replace
from xml.etree import ElementTree

import msgspec
from hypothesis import given
from hypothesis import strategies as st

from grader.model.messages import ENGLISH
from grader.output import ci
from grader.output.ci import junit_xml
from grader.output.spreadsheet import to_csv
from grader.output.view import log_safe
from tests.helpers import run


def test_junit_is_valid_xml_with_a_distinct_name_for_each_test(outcome):
    root = ElementTree.fromstring(junit_xml(outcome, ENGLISH))
    assert (root.get("tests"), root.get("failures"), len(root)) == ("30", "15", 5)
    assert len({case.get("name") for case in root.iter("testcase")}) == 30


def test_under_github_the_only_commands_are_our_annotations(outcome, tmp_path):
    folder, summary = outcome.store.folder, tmp_path / "summary.md"
    done = run(folder.parent / "class", "--out", folder, GITHUB_ACTIONS="true", GITHUB_STEP_SUMMARY=summary)
    lines = (done.stdout + done.stderr).splitlines()
    assert [line[:11] for line in lines if "::" in line] == ["::warning::"] * 2
    assert not any("##[" in line for line in lines)
    assert "| Анна | 10/10 |" in summary.read_text("utf-8")
    assert "<img" not in summary.read_text("utf-8")


def test_the_summary_of_a_huge_class_stays_within_githubs_limit(outcome, tmp_path, monkeypatch, capsys):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", str(tmp_path / "summary.md"))
    rows = [msgspec.structs.replace(outcome.rows[0], student=f"{'Я' * 120}{n}") for n in range(5000)]
    ci.report_class(replace(outcome, rows=rows))
    assert 1_000_000 < (tmp_path / "summary.md").stat().st_size <= 1_048_576
    assert capsys.readouterr().err.count("\n") == 10


@given(st.text(":#[ \n\r\x1b\x85a"))
def test_no_text_survives_as_a_command(content):
    assert not any(command in log_safe(content) for command in ("::", "##[", "\x1b", "\r", "\x85"))


@given(st.text("=+-@＝\t\r\n ,;\"'a"))
def test_no_text_becomes_a_formula(content):
    ((cell, number),) = csv.reader(io.StringIO(to_csv([[content, -1]]).decode("utf-8-sig"), newline=""))
    assert (cell.lstrip().startswith(tuple("=+-@＝")), number) == (False, "-1")


def test_the_gradebook_opens_in_excel(outcome):
    content = (outcome.store.folder / "gradebook.csv").read_bytes()
    assert content.startswith(b"\xef\xbb\xbfstudent,score,max_score,status,grad_f")
    assert b"'=1+1" in content
