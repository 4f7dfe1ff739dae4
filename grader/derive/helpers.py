"""Which other tasks the reference stands in for while one is judged, so that one mistake costs once."""

from collections.abc import Collection, Mapping, Sequence

from grader.code.plan import last_change
from grader.derive.checks.cases import Case, Made, Named, Scaled, Source
from grader.derive.checks.parts import leaves
from grader.derive.choosing import Chosen
from grader.derive.reading import MarkedSolution
from grader.derive.tasks import TaskCode


def helpers_of(
    task: TaskCode,
    reading: MarkedSolution,
    chosen: Mapping[str, Chosen],
    beneath: Collection[tuple[str, str]],
) -> list[TaskCode]:
    """`beneath` pairs each task with those that it was seen to call."""
    if not chosen[task.id].cases:
        return []
    if task.is_variable:
        earlier_names = set().union(*inputs_of(task, reading).values())
        return [each for each in reading.tasks.values() if each.name.partition(".")[0] in earlier_names]
    cases, tasks = chosen[task.id].cases, list(reading.tasks.values())
    wanted = {step.task for case in cases for step in case.steps} | {
        inner for outer, inner in beneath if outer == task.id
    }
    used = set(names_used_by(cases))
    wanted |= {each.id for each in tasks if each.name in used}
    wanted |= {each.id for each in tasks if each.name.rpartition(".")[0] in used - reading.family_of(task)}
    # A student may build on an earlier task where the teacher did not.
    files = {each.file for each in tasks if each.id in wanted}
    earlier = tasks[: tasks.index(task)]
    wanted |= {each.id for each in earlier if each.file == task.file and "." not in each.name}
    wanted |= {each.id for each in tasks if each.file in files - {task.file} and "." not in each.name}
    wanted |= {
        each.id
        for each in tasks
        if "." in task.name and each.name.partition(".")[0] in reading.family_of(task) and each in earlier
    }
    # The reference's cache suits only the reference's own backward pass.
    wanted |= {name for name, each in chosen.items() if _cache_makers(each.cases) & wanted}
    return [
        each
        for each in tasks
        if each.id in wanted and each is not task and not each.is_variable
        if (each.id, task.id) not in beneath and not reading.is_torch_module(each)
    ]


def inputs_of(task: TaskCode, reading: MarkedSolution) -> dict[str, set[str]]:
    """The variables that students are told of and that this one is made from, with the tasks behind each."""
    statements = reading.statements[task.file]
    tasks = {each.name.partition(".")[0] for each in reading.tasks.values()}
    behind: dict[str, set[str]] = {name: {name} for name in tasks}
    made_from: dict[str, set[str]] = {}
    for statement in statements[: (last_change(statements, task.name) or 0) + 1] if task.is_variable else ():
        names = statement.names
        reads = names.reads if names.defines else names.reads_now
        found = set().union(*(behind.get(name, ()) for name in reads))
        # Through the teacher's own intermediate names, to those that a student has too.
        told = set().union(
            *(
                {name} if name in reading.told_words and name != task.name else made_from.get(name, ())
                for name in reads
            )
        )
        for name in (names.binds | names.patches | names.calls_on) - names.imports.keys():
            is_new = name in names.replaces
            behind[name] = found | ({name} & tasks) | (set() if is_new else behind.get(name, set()))
            made_from[name] = told | (set() if is_new else made_from.get(name, set()))
    definitions = set(reading.defined_in(task.file))
    return {
        name: behind[name] - {task.name}
        for name in sorted(made_from.get(task.name, set()) - definitions)
        if behind.get(name, set()) - {task.name}
    }


def names_used_by(cases: Sequence[Case]) -> list[str]:
    """The definitions in the task's own file."""
    pending = [[step.target, step.arguments] for case in cases for step in case.steps]
    names = set()
    while pending:
        for _, leaf in leaves(pending.pop()):
            if isinstance(leaf, Named) and not leaf.module:
                names.add(leaf.name)
            elif isinstance(leaf, Source | Scaled):
                pending.append([leaf.variables if isinstance(leaf, Source) else leaf.function])
    return sorted(names)


def _cache_makers(cases: Sequence[Case]) -> set[str]:
    return {
        case.steps[value.step].task
        for case in cases
        for value in case.steps[-1].arguments.values()
        if isinstance(value, Made) and value.path
    } - {""}
