"""The files that let another machine grade an assignment. They include its secrets."""

from grader.assignment.folder import Assignment


def whole_copy(assignment: Assignment) -> dict[str, bytes]:
    return assignment.whole_copy()


def data_files(assignment: Assignment, *, with_key: bool) -> dict[str, bytes]:
    return assignment.data_copy(with_key=with_key)
