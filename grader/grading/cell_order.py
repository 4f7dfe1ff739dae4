"""Tell the student and staff when the saved run was in another order, in a way that bears on what is graded."""

from grader.checks.work import Work
from grader.code.saved_order import SavedOrder
from grader.model.messages import joined, text
from grader.model.result import Result, note


def with_cell_order(result: Result, work: Work) -> Result:
    """A check's place is the statement that it judged: a definition, the saving of a file, or an error."""
    places = [check.place for check in result.checks if check.place and not check.hidden]
    ends = {
        each
        for each in work.program.main.statements
        for place in places
        if (place.file, place.cell) == (each.cell.file, each.cell.number)
        and each.line <= place.line <= each.last_line
    }
    found = SavedOrder(work.program.main).disorder_behind(ends)
    if found is None:
        return result
    saved = text(
        "The saved execution counts show that cells ran in another order: this line got {name} from {where}.",
        name=found.name,
        where=found.saved.place().describe(),
    )
    graded = text("Grading runs from top to bottom, and nothing above sets it.")
    if found.in_order:
        where = found.in_order.place().describe()
        graded = text("Grading runs from top to bottom, so it gets it from {where}.", where=where)
    advice = text("Put the cells in the order that you mean, then restart and run them all.")
    place = found.reader.place()
    flag = text("Cells ran in another order than they stand in, so the student may have seen another result.")
    return result.changed(
        notes=[*result.notes, note("cells_out_of_order", joined([saved, graded, advice], "\n"), place)],
        flags=[*result.flags, note("cells_out_of_order", flag, place)],
    )
