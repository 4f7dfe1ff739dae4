from grader.assignment.catalogue import find
from grader.grading.scoring import score
from grader.model.messages import ENGLISH
from grader.model.result import CheckResult, Extra, Result
from grader.output import view


def scored(extra_on_check=None, status="passed", **fields):
    check = CheckResult(id="grad_f", status=status, fraction=status == "passed", extra=extra_on_check)
    return score(Result(student="ann", assignment="hw", checks=[check], **fields), find("linear_models"))


def test_extra_credit_passes_the_maximum_and_a_penalty_stops_at_zero():
    result = scored(Extra(2, "A proof"), extra=Extra(-0.5, "No name"))
    assert view.total(result, ENGLISH) == "Score: 2.5/1. Penalty: 0.5. No name"
    assert view.items(result, ENGLISH)[0].teacher_comment == "Extra credit: 2. A proof"
    assert (scored(Extra(-3)).score, scored(extra=Extra(-3)).score) == (0, 0)


def test_an_excused_result_waits_for_no_check():
    assert (scored(status="unscored").final, scored(status="unscored", excused=True).final) == (False, True)
