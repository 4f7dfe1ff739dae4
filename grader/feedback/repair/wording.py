"""Put a found edit into a check's result."""

import os

from grader.checks.definitions.verdict import source_line_of, source_of
from grader.feedback.repair.search import CandidateEdit
from grader.model.messages import shortened, text
from grader.model.result import CheckResult, Repair

# Each completes "One change here makes the check pass:".
CHANGES = {
    "wrong_operator": text("use another operator"),
    "wrong_comparison": text("change the condition"),
    "wrong_number": text("use another constant"),
    "hard_coded": text("use a variable in place of a fixed number"),
    "wrong_type": text("make a value a float, or an integer"),
    "wrong_variable": text("use another variable"),
    "wrong_function": text("call another function"),
    "wrong_arguments": text("take out an argument"),
    "wrong_axis": text("change the axis that it works along, or whether that axis is kept"),
    "wrong_slice": text("take out a bound of a slice"),
    "wrong_order": text("swap this statement with the next"),
    "wrong_indentation": text("change its indentation"),
    "sign_flipped": text("change a sign"),
    "off_by_one": text("make a value larger or smaller by one"),
    "order_swapped": text("swap two values"),
    "transposed": text("add or take out a transposition"),
    "not_copied": text("work on a copy or a new value, not on the original"),
    "self_missing": text("call the method through self"),
    "returns_none": text("return the value"),
    "missing_factor": text("add a factor, a divisor or a power"),
    "missing_term": text("add or subtract a term"),
    "missing_function": text("pass a value through a function first"),
    "missing_index": text("add an indexing"),
    "extra_term": text("take out a term"),
    "extra_factor": text("take out a factor, a divisor or a power"),
    "extra_operation": text("take out a call, a comparison or an indexing"),
    "extra_statement": text("take out this statement"),
}


def with_repair(result: CheckResult, found: CandidateEdit) -> CheckResult:
    """Return `result` pointing at the edit's line, with the kind of change and the code before and after."""
    function, edit = found.function, found.edit
    is_repeated = len(edit.replacements) > 1 and edit.kind != "wrong_order"
    if is_repeated:
        sentence = text(
            "One change, here and wherever the function repeats it, makes the check pass: {change}.",
            change=CHANGES[edit.kind],
        )
    else:
        sentence = text("One change here makes the check pass: {change}.", change=CHANGES[edit.kind])
    before, after = _differing(function.source, function.edited(edit))
    result = result.changed(
        repair=Repair(kind=edit.kind, text=sentence, before=before, after=after),
        place=function.statement.place(edit.line),
        source=source_of(function.statement, function.node),
        source_line=source_line_of(function.statement, function.node),
    )
    if result.mistake == "stale_global" and edit.kind != "wrong_variable":
        # That was only read from the code, and the run shows another cause.
        return result.changed(mistake=edit.kind, hint=None)
    return result.changed(mistake=result.mistake or edit.kind)


def _differing(*sources: str) -> list[str]:
    """Return each source without the first and last lines that they share, and without their common margin."""
    lines = [source.split("\n") for source in sources]
    start = len(os.path.commonprefix(lines))  # noqa: RUF071
    end = len(os.path.commonprefix([each[start:][::-1] for each in lines]))  # noqa: RUF071
    parts = ["\n".join(each[start : len(each) - end]) for each in lines]
    margin = min(
        len(line) - len(line.lstrip()) for part in parts for line in part.split("\n") if line.strip()
    )
    return [shortened("\n".join(line[margin:] for line in part.split("\n")), 1000) for part in parts]
