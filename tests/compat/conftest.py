import pytest

import grader
from tests.helpers import write


@pytest.fixture
def graded_by(tmp_path):
    """Grades a student's notebook, or files, against a teacher's."""

    def grade(teachers, students, **options):
        folders = [
            write(tmp_path / name, {"hw.ipynb": files} if isinstance(files, str) else files)
            for name, files in (("hw", teachers), ("ann", students))
        ]
        return grader.grade(folders[1], assignment=folders[0], **options)

    return grade
