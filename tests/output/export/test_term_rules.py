import csv
from itertools import combinations
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from grader.cli import main
from grader.model.result import Result
from grader.output.export.term_rules import Entry, Part, Term, total_of
from tests.classroom.course import Course, worth
from tests.helpers import table

LATE = '[late]\ndue = {}T12:00:00\nzone = "Europe/Berlin"\npenalty_per_day = 0.2\nmax_penalty = {}'


@pytest.fixture(autouse=True)
def _in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def graded(name, excused=(), **earned):
    files = {f"class/{who}.csv": worth(each) for who, each in earned.items()}
    files["o.csv"] = table([(who, "total", "excused") for who in excused], "student,check,points")
    Course(Path(name).absolute()).grade(files, overrides="o.csv")


def sent(name, due, most=1, earned=5, **times):
    files = {f"class/{who}.csv": worth(earned) for who in times}
    files["m.csv"] = table([(who, f"{who}.csv", time) for who, time in times.items()], "student,file,time")
    Course(Path(name).absolute(), LATE.format(due, most)).grade(files, manifest="m.csv")


def export(rules, homework, exams=""):
    lines = [rules]
    for heading, names in (("[homework]", homework), ("[exams]", exams)):
        lines += [heading, *(f'"../{name}/out" = 10' for name in names)]
    Path("rules").mkdir(exist_ok=True)
    Path("rules/term.toml").write_text("\n".join(lines))
    return main(["export", "term", "rules/term.toml"])


def term(*arguments):
    assert export(*arguments) == 0
    with Path("term.csv").open(encoding="utf-8-sig", newline="") as file:
        return {row["student"]: row for row in csv.DictReader(file)}


def column(rows, name):
    return {who: row[name].replace("rules/../", "") for who, row in rows.items()}


def test_the_lowest_homework_is_dropped_and_an_exam_keeps_its_weight():
    graded("a", ann=1, bo=5)
    graded("b", ann=4, bo=3)
    graded("x", ann=0, bo=5)
    rows = term("drop_lowest = 1", "ab", "x")
    assert column(rows, "total") == {"ann": "16", "bo": "30"}
    assert column(rows, "attention") == {"ann": "a/out: dropped", "bo": "b/out: dropped"}


def test_the_rest_stands_in_for_what_is_excused():
    graded("a", ["ann", "cy"], ann=0, bo=5, cy=0)
    graded("b", ["cy"], ann=4, bo=3, cy=0)
    graded("x", ["bo", "cy"], ann=1, bo=0, cy=0)
    assert column(term("", "ab", "x"), "total") == {"ann": "18", "bo": "24", "cy": ""}
    assert column(term("drop_lowest = 1", "ab", "x"), "total") == {"ann": "18", "bo": "30", "cy": ""}


def test_a_score_that_is_not_known_is_not_dropped():
    graded("a", ann=1, bo=5)
    graded("b", ann=4)
    assert column(term("drop_lowest = 1", "ab"), "total") == {"ann": "16", "bo": ""}


def test_late_days_go_to_the_earliest_deadline_first():
    sent("a", "2027-02-10", ann="2027-02-12 11:00", bo="2027-02-10 11:00")
    sent("b", "2027-02-01", ann="2027-02-03 11:00", bo="2027-02-01 13:00")
    sent("x", "2027-01-20", ann="2027-01-20 11:00", bo="2027-01-20 13:00")
    rows = term("late_days = 3", "ab", "x")
    assert column(rows, "total") == {"ann": "28", "bo": "28"}
    assert column(rows, "late_days_left") == {"ann": "0", "bo": "2"}
    assert column(rows, "attention")["ann"] == "a/out: late days used: 1; b/out: late days used: 2"


def test_a_late_day_that_gains_nothing_is_kept():
    sent("a", "2027-02-01", most=0.4, ann="2027-02-09 11:00")
    sent("b", "2027-02-02", earned=0, ann="2027-02-03 11:00")
    sent("c", "2027-02-20", ann="2027-02-22 11:00")
    assert column(term("late_days = 2", "abc"), "total") == {"ann": "16"}


def test_a_late_day_ends_at_the_same_time_on_the_clock():
    sent("a", "2027-10-30", ann="2027-10-31 11:30", bo="2027-10-31 12:30")
    assert column(term("late_days = 1", "a"), "total") == {"ann": "10", "bo": "8"}


@pytest.mark.parametrize(
    ("rules", "homework", "said"),
    [
        ("drop_lowest = 1", "a", "would leave no homework"),
        ("drop = 1", "a", "unknown field `drop`"),
        ("late_days = -1", "a", "late_days"),
        ("late_days =", "a", "line 1"),
        ("", "", "lists no folder"),
    ],
)
def test_unclear_rules_are_refused(rules, homework, said, capsys):
    graded("a", ann=1)
    assert export(rules, homework) == 2
    assert said in capsys.readouterr().err


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.tuples(st.integers(1, 100), st.integers(0, 12)), min_size=1, max_size=7), st.integers(0, 6)
)
def test_no_other_choice_of_dropped_scores_gives_more(scores, dropped):
    entries = [
        Entry(Part(Path(), weight), None, Result(assignment="a", student="s", score=score, max_score=10))
        for weight, score in scores
    ]
    rules = Term([each.part for each in entries], drop_lowest=dropped)
    best = max(
        sum(each.earned for each in kept) / sum(each.part.weight for each in kept)
        for kept in combinations(entries, max(1, len(entries) - dropped))
    )
    assert total_of(entries, rules) == pytest.approx(best * rules.max_total)
