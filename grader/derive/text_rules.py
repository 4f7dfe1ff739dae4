"""Read the rules that a task's text lays down, and tell which of them its check cannot hold students to."""

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from grader.derive.checks.bans import LOOPS, first_breach
from grader.derive.checks.cases import Case, Step
from grader.derive.checks.parts import as_numbers, leaves
from grader.derive.task_text import TaskText
from grader.model.messages import shortened

NOT = r"(?:\b(?:not|cannot|never|without|avoid)|n't)"
BAN = (
    rf"(?:{NOT}(?: allowed to| permitted to)? (?:us(?:e|ing)|call(?:ing)?|import(?:ing)?)"
    r"|не используй(?:те)?|не используя|нельзя использовать|запрещено использовать)\b"
)
BANNED_THING = r"\b(?:is|are) (?:not allowed|forbidden|prohibited|banned)"
# What follows one of these words is no longer a part of the ban.
END_OF_BAN = r"\b(?:but|only|instead|except|unless|other than|rather|because|since|as|use|кроме|только)\b"
LIBRARIES = r"numpy|scipy|sklearn|scikit-learn|pandas|torch|statsmodels"
# In backticks, dotted, called, or a well-known library.
CODE_NAME = rf"`([\w.]+)[^`]*`|\b(?!e\.g|i\.e)([a-zA-Z_]\w*(?:\.[a-zA-Z_]\w+)+|\w+(?=\()|(?:{LIBRARIES})\b)"
NO_LOOPS = rf"(?:{NOT}|\bno)(?: [\w`/-]+){{0,5}}?[ -]loops?\b|без цикл|не использ\w+ цикл"
OTHER_RULE = (
    r"\bonly (?:use|call|import)\b|\b(?:may|must|should|can) only\b.*\busing\b|\bmust use"
    r"|\bus(?:e|ing) (?:only|a single|at most|exactly (?:one|two|\d)|<)|\b(?:in|take) (?:one|a single) line"
)
IN_PLACE = r"\bin[- ]place\b(?! of)"
KEEPS_INPUT = (
    rf"{NOT} (?:modify|mutate) (?:the |its |any )?(?:input|original)"
    rf"|\b(?:input|original)[\w ]{{0,30}}{NOT} be (?:modified|mutated|changed)"
)
DTYPE_NAME = r"(?:float|u?int)(?:8|16|32|64)\b"
SAME_DTYPE = r"\bsame (?:dtype|data ?type)"
PYTHON_NUMBER = r"\ba (?:plain |native )?Python (?:int|integer|float|number|scalar)\b"
ONE_NUMBER = r"\breturns?\b.*\ba (?:single (?:number|float|integer)|scalar)\b"
SEVERAL = r"\b(?:tuple|pair)\b"


@dataclass(frozen=True)
class TextRules:
    """The rules in the text of one task, beside what the solution does in its `cases`."""

    text: TaskText
    cases: Sequence[Case]

    @cached_property
    def bans(self) -> list[str]:
        """The banned names, and `LOOPS`, as far as the solution itself keeps to them."""
        stated = [name for sentence in self.text.sentences for name in _banned_in(sentence)]
        return [name for name in dict.fromkeys(stated) if self._can_be_checked(name)]

    @cached_property
    def rejected_kinds(self) -> list[str]:
        """The kinds of difference that are harmless elsewhere, and that this text rules out."""
        says = self.text.saying
        is_ruled_out = {
            "other_dtype": self._states_every_dtype(),
            "array_for_number": says(PYTHON_NUMBER)
            and any(type(each) in (int, float) for each in self._results),
            "changes_argument": says(KEEPS_INPUT) and any(step.keeps_arguments for step in self._steps),
            "saved_index": says("Unnamed: 0"),
        }
        return [kind for kind, holds in is_ruled_out.items() if holds]

    def warnings(self) -> Iterator[str]:
        """Yield a line for each rule that is not checked, and each promise that the solution does not keep."""
        for sentence in self.text.sentences:
            if self._is_broken_promise(sentence):
                yield f'Your solution returns something else than the text says: "{shortened(sentence, 160)}"'
            elif self._is_unchecked(sentence):
                yield f'This rule is not checked: "{shortened(sentence, 160)}"'

    def _is_broken_promise(self, sentence: str) -> bool:
        results = [step.expected["result"] for step in self._steps if "result" in step.expected]
        if _says(sentence, ONE_NUMBER) and not _says(sentence, rf"{SEVERAL}|\b(?:and|or|each|per|if)\b"):
            return bool(results) and all(isinstance(each, tuple) for each in results)
        promises_several = _says(sentence, rf"\breturns?:? an? {SEVERAL}")
        return promises_several and any(hasattr(each, "shape") or type(each) is float for each in results)

    def _is_unchecked(self, sentence: str) -> bool:
        banned = _banned_in(sentence)
        if not {*banned} <= {*self.bans} or _says(sentence, OTHER_RULE):
            return True
        if _says(sentence, f"{BAN}|{BANNED_THING}"):
            return not banned
        if _says(sentence, IN_PLACE) and not _says(sentence, NOT):
            parts = (part for step in self._steps for part in step.expected)
            return not (self.text.task.is_variable or any(part != "result" for part in parts))
        return _says(sentence, SAME_DTYPE) and "other_dtype" not in self.rejected_kinds

    def _can_be_checked(self, ban: str) -> bool:
        task, marked = self.text.task, self.text.marked
        statements = [*(each for some in marked.statements.values() for each in some), task.statement]
        others = [each.name for each in marked.tasks.values()]
        is_function = isinstance(task.node, ast.FunctionDef)
        return is_function and not first_breach([ban], task.name, statements, others)

    def _states_every_dtype(self) -> bool:
        """Return whether the text or an assert gives the dtype of each array in the answers, as the solution has it."""
        arrays = [each for each in self._results if getattr(each, "ndim", 0)]
        dtypes = {numbers.dtype.name for each in arrays if (numbers := as_numbers(each)) is not None}
        if self.text.saying(SAME_DTYPE):
            return bool(dtypes) and len(arrays) <= len(self._steps)
        stated = [*self.text.sentences, *(each for each in self.text.asserts if ".dtype" in each)]
        named = {name for each in stated for name in re.findall(DTYPE_NAME, each)}
        return len(named) == 1 and dtypes == named

    @cached_property
    def _steps(self) -> list[Step]:
        return [step for case in self.cases for step in case.steps if step.task == self.text.task.id]

    @cached_property
    def _results(self) -> list[Any]:
        return [leaf for step in self._steps for _, leaf in leaves(step.expected)]


def _banned_in(sentence: str) -> list[str]:
    """Return what a sentence bans, as it is written there.

    >>> _banned_in("Do not use `np.cov`, sklearn or any loops, but np.mean is fine.")
    ['np.cov', 'sklearn', 'a loop']
    """
    after = re.split(BAN, sentence, flags=re.IGNORECASE)[1:]
    before = re.split(BANNED_THING, sentence, flags=re.IGNORECASE)[:-1]
    clauses = [re.split(END_OF_BAN, each, flags=re.IGNORECASE)[0] for each in after] + before
    names = ["".join(found) for clause in clauses for found in re.findall(CODE_NAME, clause)]
    bans_loops = _says(sentence, NO_LOOPS) or any(_says(each, r"\bloops\b") for each in clauses)
    calls = [name.replace("scikit-learn", "sklearn") for name in names if name not in ("for", "while")]
    return calls + [LOOPS] * bans_loops


def _says(sentence: str, pattern: str) -> bool:
    return bool(re.search(pattern, sentence, re.IGNORECASE))
