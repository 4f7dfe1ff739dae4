"""GitHub Actions workflows, from the templates that a teacher can also copy by hand."""

import json
import re
from pathlib import Path

from grader.model.errors import InputError

TEMPLATES = Path(__file__).with_name("templates")


def workflow(kind: str, action: str, assignment: str) -> str:
    if not re.fullmatch(r"[\w.-]+/[\w./-]+@[\w./-]+|\./[\w./-]*", action):
        raise InputError("Write --action as OWNER/REPO@REF, such as my-school/grader@main.")
    if "${{" in assignment:
        raise InputError("An assignment's name cannot hold a workflow expression.")
    template = (TEMPLATES / f"{kind}.yml").read_text("utf-8")
    return template.replace("your-org/grader@main", action).replace(
        'assignment: ""', f"assignment: {json.dumps(assignment)}"
    )
