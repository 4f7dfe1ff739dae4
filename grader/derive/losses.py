"""Tell which tasks are PyTorch losses, and store the gradient that autograd finds through the solution's."""

import ast
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any

import numpy as np
from msgspec.structs import replace

from grader.checks.mistakes import Mistake
from grader.checks.readers import as_array
from grader.checks.session import ReferenceFailed, Session
from grader.checks.student import Student
from grader.checks.values import without_tensors
from grader.code.index import reachable
from grader.derive.checks.cases import Case
from grader.derive.checks.playing import Player
from grader.derive.choosing import Chosen
from grader.derive.reading import MarkedSolution
from grader.derive.task_text import TaskText
from grader.derive.trials import Connect
from grader.networks.losses import gradients_through

SAYS_LOSS = r"\bloss(es)?\b|лосс|потерь"
SAYS_FOR_TRAINING = r"\btraining loss|\bto train\b|\bdifferentiable|\bautograd|дифференцируем"
SAYS_NOT = r"\bnot\b|n't|\bnon-|\bне\b|недиф"


def with_gradients(chosen: Chosen, text: TaskText, connect: Connect) -> Chosen:
    """If the task is a loss, add autograd's gradients to its first case that gives a tensor of one number."""
    case = next((each for each in chosen.cases if _gives_one_number(each)), None)
    if case is None:
        return chosen
    is_trained_with = (text.task.holder or text.task.name) in _behind_backward(text.marked)
    if is_trained_with or text.saying(SAYS_LOSS):
        gradients = list(_gradients(case, _label_arguments(chosen.cases), connect))
        chosen.cases = [replace(case, gradients=gradients) if each is case else each for each in chosen.cases]
        if gradients and (is_trained_with or {*text.saying(SAYS_FOR_TRAINING)} - {*text.saying(SAYS_NOT)}):
            chosen.answers = {"gradient_cut": "reject"}
    return chosen


def _gives_one_number(case: Case) -> bool:
    step = case.steps[-1]
    result = step.answer.get("result")
    return not (case.on_boundary or step.chance) and _is_tensor(result) and without_tensors(result).size == 1


def _behind_backward(marked: MarkedSolution) -> set[str]:
    """Return the names whose values flow into a tensor on which the solution calls `backward`."""
    nodes = [node for some in marked.statements.values() for each in some for node in each.walk()]
    functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
    sources: dict[str, list[ast.AST]] = defaultdict(list)
    for node in nodes:
        match node:
            case ast.Call(func=ast.Attribute(value, "backward")):
                sources[".backward"].append(value)
            case ast.Assign([ast.Name(name)], value) | ast.AugAssign(ast.Name(name), _, value):
                sources[name].append(value)
            case ast.FunctionDef(name):
                sources[name] += [each for each in ast.walk(node) if isinstance(each, ast.Return)]
            case ast.Call(ast.Name(name), given, keywords) if name in functions:
                names = [each.arg for each in functions[name].args.args]
                for key, value in [*zip(names, given, strict=False), *((k.arg, k.value) for k in keywords)]:
                    sources[key or ""].append(value)

    def read_for(name: str) -> list[str]:
        return [each.id for value in sources[name] for each in ast.walk(value) if isinstance(each, ast.Name)]

    return set(reachable([".backward"], read_for))


def _label_arguments(cases: Sequence[Case]) -> set[str]:
    """Return the arguments that hold labels in one of the solution's own calls: whole numbers, not all the same."""
    arguments = (pair for case in cases if not case.change for pair in case.steps[-1].arguments.items())
    arrays = ((name, without_tensors(value)) for name, value in arguments if _is_tensor(value))
    return {name for name, array in arrays if not (array % 1).any() and np.unique(array).size > 1}


def _gradients(case: Case, labels: set[str], connect: Connect) -> Iterator[tuple[int, list[float]]]:
    for index, (name, value) in enumerate(case.steps[-1].arguments.items()):
        if name not in labels and _is_tensor(value) and (without_tensors(value) % 1).any():
            with suppress(ReferenceFailed, Mistake), connect() as connection:
                player = Player(Student(Session(lambda: connection, None)))
                for step in case.steps:
                    player.play(step)
                found = gradients_through(*player.last_call(), [index])
                if found and np.isfinite(slopes := as_array(found[index])).all():
                    yield index, slopes.ravel().tolist()


def _is_tensor(value: Any) -> bool:
    return hasattr(value, "requires_grad")
