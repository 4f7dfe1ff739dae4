"""The files that let another machine grade an assignment. They include its secrets."""

from grader.assignment.files import DATA_FOLDER, GIVEN_FOLDER, REFERENCE_FOLDER
from grader.assignment.folder import Assignment
from grader.assignment.settings import FILE_NAME
from grader.compat.assignment import SuiteAssignment
from grader.model.submission import KEY_NAME


def shared_files(assignment: Assignment) -> dict[str, bytes]:
    """What every copy has, public or not: the settings and the given files."""
    given = {f"{GIVEN_FOLDER}/{name}": content for name, content in assignment.given.items()}
    return {FILE_NAME: (assignment.folder / FILE_NAME).read_bytes(), **given}


def whole_copy(assignment: Assignment) -> dict[str, bytes]:
    """With the hidden checks and the reference. The data is apart."""
    if isinstance(assignment, SuiteAssignment):
        paths = assignment.check_files | {path.name: path for path in assignment.folder.glob(FILE_NAME)}
        return {name: path.read_bytes() for name, path in paths.items()}
    paths = {
        name: path for name, path in assignment.check_files.items() if not name.startswith(f"{DATA_FOLDER}/")
    }
    paths |= {f"locale/{path.name}": path for path in sorted(assignment.folder.glob("locale/*.po"))}
    files = shared_files(assignment) | {name: path.read_bytes() for name, path in paths.items()}
    if assignment.reference:
        files |= {
            f"{REFERENCE_FOLDER}/{name}": content for name, content in assignment.reference.files.items()
        }
    return files


def data_files(assignment: Assignment, *, with_key: bool) -> dict[str, bytes]:
    """A folder for `--data`. It is empty where there is only practice data."""
    data, task = assignment.data, assignment.prediction_task
    if data.kind != "real":
        return {}
    files = {assignment.settings.files[role].names[0]: content for role, content in data.files.items()}
    if with_key and task and task.key:
        files[KEY_NAME] = task.key.to_csv(task.key_form, task.settings.part_column)
    return files
