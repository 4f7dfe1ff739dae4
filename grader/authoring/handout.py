"""Make the files that students fill in: the reference with its solutions taken out."""

from collections.abc import Sequence
from contextlib import nullcontext, suppress

from grader.assignment.folder import Assignment
from grader.authoring.own_wheel import WHEEL_NAME
from grader.authoring.solution import Solution
from grader.code.solutions import stubbed, without_regions
from grader.files.notebooks import Cell, read_cells
from grader.model.errors import AssignmentError
from grader.model.messages import Translator
from grader.model.settings import NO_FILE_LIMIT


def make_handout(assignment: Assignment, solution: Solution, _: Translator) -> dict[str, bytes]:
    """Return the handout's files by path, translated with `_`.

    A file with no marker is left out, since all of it may be solution.
    """
    if solution.template:
        return {
            path: _notebook(assignment, read_cells(path, content, NO_FILE_LIMIT), _, is_blank=True)
            if path.endswith(".ipynb")
            else content
            for path, content in solution.template.items()
        }
    marked = [path for path in solution.files if solution.has_markers(path)]
    if not marked:
        raise AssignmentError(
            f"{solution.path.name} has no ### BEGIN SOLUTION marker, so it would be handed out whole."
        )
    # An empty file, such as a package's __init__.py, gives nothing away.
    files = {path: b"" for path, content in solution.submission.files.items() if not content.strip()}
    for path in marked:
        cells = solution.files[path]
        is_script = path.endswith(".py")
        files[path] = (
            stubbed(cells[0], _("Your code here")).encode() if is_script else _notebook(assignment, cells, _)
        )
    return files


def _notebook(
    assignment: Assignment, solved: Sequence[Cell], _: Translator, *, is_blank: bool = False
) -> bytes:
    """Return a notebook of these cells with stubs for their solutions, and a self-check cell at its end.

    In one that `is_blank` already, markers that do not pair up are only comments.
    """
    import nbformat
    from nbformat import v4

    cells = []
    for cell in solved:
        source, is_code = cell.source, cell.kind == "code"
        with suppress(AssignmentError) if is_blank else nullcontext():
            source = (
                stubbed(cell, _("Your code here"))
                if is_code
                else without_regions(cell, lambda margin: [_("Your answer here")])
            )
        if is_code:
            cells.append(v4.new_code_cell(source))
        else:
            shown = {name: file for name, file in cell.saved.get("attachments", {}).items() if name in source}
            cells.append(v4.new_markdown_cell(_(source), **({"attachments": shown} if shown else {})))
    invitation = _(
        "## Check yourself\n\nThis cell grades the notebook as it stands. The result is unofficial.\n\n"
        "First put the handout's other files, with `{wheel}`, beside the notebook. In Colab, upload them under Files.",
        wheel=WHEEL_NAME,
    )
    language = "" if _.language == "en" else f', lang="{_.language}"'
    cells += [
        v4.new_markdown_cell(invitation),
        v4.new_code_cell(
            f'%pip install -q {WHEEL_NAME}\nimport grader\n\ngrader.check("{assignment.name}"{language})'
        ),
    ]
    for number, each in enumerate(cells, 1):
        each["id"] = f"cell-{number}"
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return f"{nbformat.writes(v4.new_notebook(cells=cells, metadata={'kernelspec': kernel}))}\n".encode()
