"""Adds what happened in the runs to a result: the cells that ran, their errors and order, and `--full`."""

from grader.checks.work import Work
from grader.code.program import SourceFile
from grader.code.saved_order import SavedOrder
from grader.code.statements import Statement
from grader.model.errors import SystemFault
from grader.model.messages import joined, text
from grader.model.result import Note, Result, note
from grader.sandbox.host.protocol import Run

MOST_ERRORS = 100
RAN_ON_CPU = text("The code asks for a GPU. It ran on the CPU here, which costs no points.")
JUPYTER_LIBRARIES = {"ipykernel.kernelapp", "nbclient"}


def record_of_runs(result: Result, work: Work) -> Result:
    ran = {statement for sandbox in work.sandboxes for statement in sandbox.ran}
    faults = {
        statement: fault
        for sandbox in work.sandboxes
        for statement, fault in work.own_faults(sandbox).items()
        if statement.cell.kind == "code"
    }
    stops = {
        fault.place: note("limit", fault.message, fault.place) for fault in faults.values() if fault.limit
    }
    dropped_output = {
        statement: each for sandbox in work.sandboxes for statement, each in sandbox.notes.items()
    }
    return result.changed(
        cells_run=sorted({each.cell.number for each in ran if each.cell.number and not each.cell.file}),
        errors=[note("error", fault.message, fault.place) for fault in faults.values()][:MOST_ERRORS],
        notes=[
            *result.notes,
            *([note("ran_on_cpu", RAN_ON_CPU)] if any(each.used_gpu for each in work.sandboxes) else []),
            *list(stops.values())[:MOST_ERRORS],
            *list(dropped_output.values())[:MOST_ERRORS],
        ],
    )


def run_in_jupyter(work: Work, source: SourceFile) -> Run:
    """Run a file cell by cell with nbclient, as "Run all" would. May raise SystemFault."""
    if not all(work.spec.python.has_package(name.partition(".")[0]) for name in JUPYTER_LIBRARIES):
        raise SystemFault(text("That needs ipykernel and nbclient in the Python that runs student code."))
    cells = [Statement(cell, 1, cell.source, []) for cell in source.cells if cell.is_run and cell.number]
    # `%matplotlib` and pandas import pyplot unseen, and inside the confinement it would list the fonts anew.
    libraries = source.libraries | JUPYTER_LIBRARIES | {"matplotlib.pyplot"}
    # A script has no cells, so each of its statements is one.
    return work.new_sandbox(libraries, cells or source.statements, in_jupyter=True).run_base()


def failing_cells(work: Work) -> list[Note]:
    """Return a note for each cell of the main file that fails in Jupyter."""
    try:
        run = run_in_jupyter(work, work.program.main)
    except SystemFault as error:
        return [note("not_run", text("The whole notebook was not run. {why}", why=error.message))]
    return [
        note(
            "cell_fails",
            text("Fails when the whole notebook runs: {error}", error=fault.message),
            fault.place,
        )
        for fault in run.faults.values()
    ][:MOST_ERRORS]


def with_cell_order(result: Result, work: Work) -> Result:
    """Tell the student and staff if the saved run was in another order, in a way that bears on what is graded."""
    # A check's place is the statement that it judged: a definition, the saving of a file, or an error.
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
