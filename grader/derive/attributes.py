"""Decide which attributes of a class are compared, by who besides their author reads them."""

import ast
import re
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from grader.derive.tasks import Privacy, is_own_attribute, own_attributes, written_nodes


class ClassAttributes:
    """The attributes of one class. `family` are its own definition, and those of its bases and subclasses."""

    def __init__(self, family: Sequence[ast.ClassDef], answers: Collection[ast.AST]) -> None:
        self._nodes = [node for each in family for node in ast.walk(each)]
        self._given = [node for node in self._nodes if node not in answers]
        self._solved = [node for node in self._nodes if node in answers]
        self.written = {node.attr for node in written_nodes(self._nodes)} | _buffers(self._nodes)
        self.written_by_given = {node.attr for node in written_nodes(self._given)} | _buffers(self._given)

    def privacy(self, name: str, prose: str, *, is_seen_read: bool, is_shared: bool) -> Privacy:
        """Decide on one attribute.

        `is_seen_read` says that given code outside the class read it, `is_shared` that an answer outside the class
        may use it, and `prose` is all the text that students see.
        """
        has_given_start = name in self._given_a_start
        if is_seen_read or name in self._read_by_given or (has_given_start and is_shared):
            return "compared"
        if name in self._kept_as_given:
            return "private"
        is_spelt_out = bool(re.search(rf"\bself\.{name}\b", prose))
        is_mentioned = bool(re.search(rf"`{name}\b|^[\s#*-]*{name}\s*:", prose, re.MULTILINE))
        is_declared = name in self.written_by_given
        if name not in self._read_by_answers:
            # Nothing in the solution needs it, so it is there because the task asks for it, or is a leftover.
            if is_spelt_out or (is_mentioned and is_declared):
                return "compared"
            return "unsure" if is_mentioned or is_declared else "private"
        return "unsure" if is_spelt_out or has_given_start or (is_mentioned and is_declared) else "private"

    @cached_property
    def accumulated(self) -> set[str]:
        """Those whose new value is made from the old one, as weights are in training."""
        updated = [each.target for each in self._nodes if isinstance(each, ast.AugAssign)]
        return {name for each in updated for name in own_attributes(list(ast.walk(each)))} | {
            name for name, value in _assignments(self._nodes) if name in own_attributes(list(ast.walk(value)))
        }

    @cached_property
    def _read_by_given(self) -> set[str]:
        """A buffer counts, as torch shows it in every `state_dict`."""
        return _read(self._given) | _buffers(self._given)

    @cached_property
    def _read_by_answers(self) -> set[str]:
        return _read(self._solved)

    @cached_property
    def _given_a_start(self) -> set[str]:
        """Those that given code sets to a real value, and not to a blank such as None, 0 or `list()`."""
        return {
            name
            for name, value in _assignments(self._given)
            if isinstance(value, ast.Name) or any(getattr(each, "args", None) for each in ast.walk(value))
        }

    @cached_property
    def _kept_as_given(self) -> set[str]:
        """Those in which an answer keeps an argument, or a tuple of things, for a later call."""
        solved, kept = set(self._solved), set[str]()
        for function in (each for each in self._nodes if isinstance(each, ast.FunctionDef)):
            parameters = {each.arg for each in function.args.args}
            kept.update(
                name
                for name, value in _assignments([each for each in ast.walk(function) if each in solved])
                if isinstance(value, ast.Tuple) or getattr(value, "id", "") in parameters
            )
        return kept & self._read_by_answers


def used_from_outside(nodes: Sequence[ast.AST]) -> Iterator[ast.Attribute]:
    """Yield each `thing.x` among `nodes`, other than `self.x` and the names of methods that are called."""
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    for node in nodes:
        if isinstance(node, ast.Attribute) and not is_own_attribute(node) and node not in called:
            yield node


def _read(nodes: Sequence[ast.AST]) -> set[str]:
    """Return "x" for each `self.x` whose value is used. To add to it counts, and to store into it does not."""
    updated = {each for node in nodes if isinstance(node, ast.AugAssign) for each in ast.walk(node.target)}
    called = {node.func for node in nodes if isinstance(node, ast.Call)}
    unread = called | (set(written_nodes(nodes)) - updated)
    return set(own_attributes([node for node in nodes if node not in unread]))


def _assignments(nodes: Sequence[ast.AST]) -> Iterator[tuple[str, ast.AST]]:
    """Yield the attribute and the expression of each `self.x = ...`, also within `self.x, self.y = ...`."""
    for node in (each for each in nodes if isinstance(each, ast.Assign)):
        for target in node.targets:
            pairs = [(target, node.value)]
            if isinstance(target, ast.Tuple):
                values = getattr(node.value, "elts", [node.value] * len(target.elts))
                pairs = list(zip(target.elts, values, strict=False))
            for own, value in pairs:
                yield from ((name, value) for name in own_attributes([own]))


def _buffers(nodes: Sequence[ast.AST]) -> set[str]:
    found = set()
    for node in nodes:
        match node:
            case ast.Call(
                func=ast.Attribute(attr="register_buffer"), args=[ast.Constant(value=str(name)), *_]
            ):
                found.add(name)
    return found
