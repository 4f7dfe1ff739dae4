"""Choose the other tasks that the reference stands in for while one is judged, so that one mistake costs once."""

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
    """Return the tasks whose reference code replaces the student's while `task` is judged.

    `beneath` pairs each task with those that it was seen to call.
    """
    cases, tasks = chosen[task.id].cases, list(reading.tasks.values())
    if not cases:
        return []
    if task.is_variable:
        earlier_names = set().union(*inputs_of(task, reading).values())
        return [each for each in tasks if each.name.partition(".")[0] in earlier_names]
    wanted = _used_by_cases(task, reading, cases) | {inner for outer, inner in beneath if outer == task.id}
    wanted |= _usable_by_student(task, reading, wanted)
    # The reference's cache suits only the reference's own backward pass.
    wanted |= {name for name, each in chosen.items() if _cache_makers(each.cases) & wanted}
    return [
        each
        for each in tasks
        if each.id in wanted and each.name != task.name and not each.is_variable
        if (each.id, task.id) not in beneath and not reading.is_torch_module(each)
    ]


def _used_by_cases(task: TaskCode, reading: MarkedSolution, cases: Sequence[Case]) -> set[str]:
    """Return the ids of the tasks that the cases call or name. Naming another class names all its methods."""
    used = set(names_used_by(cases))
    other_classes = used - reading.family_of(task)
    named = {
        each.id
        for each in reading.tasks.values()
        if each.name in used or each.name.rpartition(".")[0] in other_classes
    }
    return named | {step.task for case in cases for step in case.steps}


def _usable_by_student(task: TaskCode, reading: MarkedSolution, used: set[str]) -> set[str]:
    """Return the ids of the tasks that a student may build on even where the teacher did not.

    These are the earlier functions of the task's file, the functions of the other files that hold a task in
    `used`, and for a method the earlier methods of its class and its base classes.
    """
    tasks = list(reading.tasks.values())
    earlier = tasks[: tasks.index(task)]
    other_files = {each.file for each in tasks if each.id in used} - {task.file}
    family = reading.family_of(task) if "." in task.name else set()
    usable = [
        *(each for each in earlier if each.file == task.file and "." not in each.name),
        *(each for each in tasks if each.file in other_files and "." not in each.name),
        *(each for each in earlier if each.name.partition(".")[0] in family),
    ]
    return {each.id for each in usable}


def inputs_of(task: TaskCode, reading: MarkedSolution) -> dict[str, set[str]]:
    """Return the variables that students are told of and that `task` is made from, with the tasks behind each."""
    if not task.is_variable:
        return {}
    statements = reading.statements[task.file]
    tasks = {each.name.partition(".")[0] for each in reading.tasks.values()}
    # For each name, the tasks that its value depends on.
    behind: dict[str, set[str]] = {name: {name} for name in tasks}
    # For each name, the nearest names that it is made from and that a student has too.
    made_from: dict[str, set[str]] = {}
    for statement in statements[: (last_change(statements, task.name) or 0) + 1]:
        names = statement.names
        found, told = set[str](), set[str]()
        for name in names.reads if names.defines else names.reads_now:
            found |= behind.get(name, set())
            is_told = name in reading.told_words and name != task.name
            told |= {name} if is_told else made_from.get(name, set())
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
    """Return the names of the definitions in the task's own file that the cases call or pass as arguments."""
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
    """Return the tasks from whose results the cases' last steps take a part as an argument."""
    return {
        case.steps[value.step].task
        for case in cases
        for value in case.steps[-1].arguments.values()
        if isinstance(value, Made) and value.path
    } - {""}
