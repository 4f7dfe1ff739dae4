"""A small course: its marked solution, and a class whose answers are labelled right or wrong.

The courses, the answers and the labels were written by a model for these tests. A label follows from the text of
the task, never from what the grader makes of the answer.
"""

import re
from dataclasses import dataclass
from textwrap import dedent, indent

from tests.helpers import notebook

REGION = re.compile(r"^( *)### BEGIN SOLUTION\n.*?### END SOLUTION$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Answer:
    task: str
    is_right: bool
    about: str
    # It takes the place of the task's solution region.
    code: str
    # Why the grader gives the other verdict, if it does. The test is then a strict expected failure.
    misjudged: str = ""


def right(task, about, code, misjudged=""):
    return Answer(task, True, about, code, misjudged)


def wrong(task, about, code, misjudged=""):
    return Answer(task, False, about, code, misjudged)


@dataclass(frozen=True)
class Course:
    name: str
    # By file name. In the text of a notebook, a line `# %%` starts a new cell.
    solution: dict[str, str]
    # One for each solution region, in their order.
    tasks: list[str]
    # Each student has the solution's code for the tasks that are not listed. Students take time to grade and answers
    # hardly any, so add an answer to a student who has none for that task.
    students: dict[str, list[Answer]]
    # The tasks that have many right answers, and so must be left to a person.
    by_hand: tuple[str, ...] = ()
    needs: str = "numpy"

    def files(self, answers=()):
        """Return the solution's files, with `answers` in place of their regions."""
        codes = {answer.task: dedent(answer.code).strip("\n") for answer in answers}
        assert len(codes) == len(answers) and codes.keys() <= set(self.tasks)
        tasks = iter(self.tasks)

        def filled(region):
            task = next(tasks)
            return indent(codes[task], region[1]) if task in codes else region[0]

        texts = {name: REGION.sub(filled, text) for name, text in self.solution.items()}
        assert next(tasks, None) is None
        return {
            name: notebook(*text.split("# %%\n")) if name.endswith(".ipynb") else text
            for name, text in texts.items()
        }
