"""What a result tells of the runs themselves: the cells that ran, their errors, and the `--full` run."""

from grader.checking.work import Work
from grader.formats.code.statements import Statement
from grader.model.errors import SystemFault
from grader.model.messages import text
from grader.model.result import Note, Result, note

MOST_ERRORS = 100
JUPYTER_LIBRARIES = {"ipykernel.kernelapp", "nbclient"}


def record_of_runs(result: Result, work: Work) -> Result:
    ran = {statement for sandbox in work.sandboxes for statement in sandbox.ran}
    faults = {
        statement: fault
        for sandbox in work.sandboxes
        for statement, fault in sandbox.faults.items()
        if statement.cell.kind == "code"
    }
    stops = {
        fault.place: note("limit", fault.message, fault.place) for fault in faults.values() if fault.limit
    }
    floods = {statement: each for sandbox in work.sandboxes for statement, each in sandbox.notes.items()}
    return result.changed(
        cells_run=sorted({each.cell.number for each in ran if each.cell.number and not each.cell.file}),
        errors=[note("error", fault.message, fault.place) for fault in faults.values()][:MOST_ERRORS],
        notes=[*result.notes, *list(stops.values())[:MOST_ERRORS], *list(floods.values())[:MOST_ERRORS]],
    )


def failing_cells(work: Work) -> list[Note]:
    """Run the main file cell by cell with nbclient, as "Run all" would, and note each cell that fails."""
    main = work.program.main
    cells = [
        Statement(cell, 1, cell.source, []) for cell in main.cells if cell.kind == "code" and cell.number
    ]
    try:
        if not all(work.spec.python.has_package(name.partition(".")[0]) for name in JUPYTER_LIBRARIES):
            raise SystemFault(text("That needs ipykernel and nbclient in the Python that runs student code."))
        libraries = main.libraries | JUPYTER_LIBRARIES
        # A script has no cells, so each of its statements is one.
        run = work.new_sandbox(libraries, cells or main.statements, in_jupyter=True).run_base()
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
