"""What of a task's work someone else can see, from reading the solution and from watching it run."""

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Any

from grader.code.index import reachable
from grader.code.statements import Statement
from grader.derive.attributes import ClassAttributes, used_from_outside
from grader.derive.results import GivenUses
from grader.derive.tasks import Privacy, TaskCode, written_attributes


class Visibility:
    """`files` has the statements of each file, and `prose` is the text, comments and docstrings that students see."""

    def __init__(
        self,
        files: Sequence[Sequence[Statement]],
        answers: Collection[ast.AST],
        tasks: Mapping[str, TaskCode],
        prose: str,
    ) -> None:
        # The teacher's edits to tasks.toml, by task and by the name of a part.
        self.edits: Mapping[str, Mapping[str, Privacy]] = {}
        self._statements = [each for file in files for each in file]
        self._nodes = [node for each in self._statements for node in each.walk()]
        self._classes = [each for each in self._nodes if isinstance(each, ast.ClassDef)]
        self._answers = answers
        self._tasks = tasks
        self._prose = prose
        self._uses = GivenUses(files, answers, tasks.values())
        self._facts: dict[str, dict[int, set[str]]] = defaultdict(lambda: defaultdict(set))
        self._levels = self._decided(set())
        self._seen_reads: set[tuple[str, str]] = set()

    def to_watch(self, tasks: Mapping[str, TaskCode]) -> dict[str, Any]:
        """Return the recorder's settings. `tasks` are by the names that it knows them by."""
        lines: dict[str, list[str]] = defaultdict(list)
        for statement in self._statements:
            code = statement.code.split("\n")
            for node in used_from_outside([each for each in statement.walk() if each not in self._answers]):
                if isinstance(node.ctx, ast.Load):
                    span = code[node.lineno - statement.line : (node.end_lineno or 0) - statement.line + 1]
                    lines[node.attr] += map(str.strip, span)
        readers = {
            kind: {name: lines[name] for name in each.written if name in lines}
            for kind, each in self._attributes.items()
        }
        state = {name for kind in self._attributes for name in (*readers[kind], *self.settable(kind))}
        inspected = {name: sorted(self._uses.inspected(each)) for name, each in tasks.items()}
        return {"readers": readers, "state": sorted(state), "inspected": inspected}

    def add_seen(self, reads: Iterable[tuple[str, str]], facts: Iterable[tuple[str, int, str]]) -> None:
        """Take in what one run showed: attributes that given code read, and facts about tasks' results."""
        self._seen_reads.update((kind, name) for seen_in, name in reads for kind in self._relatives(seen_in))
        self._levels = self._decided(self._seen_reads)
        for task_id, place, fact in facts:
            self._facts[task_id][place].add(fact)

    def found_private(self, task: TaskCode) -> list[str]:
        """Return the parts of a task's work that are private, before any edit of the teacher's."""
        return [name for name, level in self._found(task).items() if level == "private"]

    def parts(self, task: TaskCode, level: Privacy) -> list[str]:
        """Return the names of those parts of a task's work that are at this level."""
        levels = {**self._found(task), **self.edits.get(task.id, {})}
        return [name for name, each in levels.items() if each == level]

    def attributes(self, task: TaskCode) -> dict[str, dict[str, str]]:
        """Return the level of each attribute, by class, while this task is judged.

        "given" stands for one that is private itself, and may hold objects whose attributes are not.
        """
        levels: dict[str, dict[str, str]] = {}
        edits = {name.removeprefix("self."): each for name, each in self.edits.get(task.id, {}).items()}
        for kind, own in self._levels.items():
            own = own | (edits if kind in self._relatives(task.holder) else {})
            levels[kind] = dict.fromkeys(self._attributes[kind].written_by_given, "given")
            levels[kind] |= {name: each for name, each in own.items() if each != "private"}
        stores = (each for each in used_from_outside(task.answer) if isinstance(each.ctx, ast.Store))
        # What autograd leaves there depends on when gradients are cleared.
        if any(each.attr == "grad" for each in stores):
            levels["Tensor"] = levels["Parameter"] = {"grad": "compared"}
        return levels

    def settable(self, kind: str) -> set[str]:
        """Return the attributes that every student's object has, with the same meaning."""
        compared = {name for name, level in self._levels.get(kind, {}).items() if level == "compared"}
        return compared | self._set_by_given_code

    def accumulated(self, kind: str) -> set[str]:
        return self._attributes[kind].accumulated if kind in self._attributes else set()

    def ancestors(self, kind: str) -> set[str]:
        """Return a class, and those that it derives from."""
        bases = {node.name: [ast.unparse(each) for each in node.bases] for node in self._classes}
        return set(reachable([kind], lambda name: bases.get(name, ())))

    def _relatives(self, kind: str) -> set[str]:
        return self.ancestors(kind) | {
            each.name for each in self._classes if kind in self.ancestors(each.name)
        }

    def _found(self, task: TaskCode) -> dict[str, Privacy]:
        facts, levels = self._facts[task.id], self._levels.get(task.holder, {})
        return {
            **{f"result[{place}]": self._uses.privacy(task, place, facts[place]) for place in sorted(facts)},
            **{f"self.{name}": levels[name] for name in written_attributes(task.answer) if name in levels},
        }

    def _decided(self, seen_reads: Collection[tuple[str, str]]) -> dict[str, dict[str, Privacy]]:
        shared = {each.attr for each in used_from_outside([n for n in self._nodes if n in self._answers])}
        return {
            kind: {
                name: each.privacy(
                    name, self._prose, is_seen_read=(kind, name) in seen_reads, is_shared=name in shared
                )
                for name in each.written
            }
            for kind, each in self._attributes.items()
        }

    @cached_property
    def _attributes(self) -> dict[str, ClassAttributes]:
        families = {each.name: self._relatives(each.name) for each in self._classes}
        return {
            kind: ClassAttributes([each for each in self._classes if each.name in family], self._answers)
            for kind, family in families.items()
        }

    @cached_property
    def _set_by_given_code(self) -> set[str]:
        """As in `model.rate = 0.5`."""
        used = used_from_outside([each for each in self._nodes if each not in self._answers])
        return {each.attr for each in used if isinstance(each.ctx, ast.Store)}
