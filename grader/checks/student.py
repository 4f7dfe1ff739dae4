"""The student's work as a check sees it. The reference looks the same."""

import inspect
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

from grader.checks.callbacks import ResultWithArguments
from grader.checks.mistakes import Crash, Mistake
from grader.checks.session import Session
from grader.checks.values import Handle, Value, arguments_of, copy_of, handle_of
from grader.model.messages import Message, as_message, text
from grader.model.result import Note, Place, note
from grader.sandbox.guest import autograd

# By "function" or "Class.method". A plain list of names means the reference's own.
Helpers = Mapping[str, Callable[..., Any]] | Sequence[str]


class NeedsWholeRun(BaseException):
    """A check asked for a variable while only definitions had run. No check may catch this."""


class Student:
    """`student.name` is whatever the student's code binds to `name`, as a Value. So is `student["name"]`.

    Example::

        @check(needs="softmax", points=2)
        def softmax(student, reference):
            expect_same(student.softmax([1.0, 2.0]), reference.softmax([1.0, 2.0]))
    """

    def __init__(
        self,
        session: Session,
        reference: "Student | None" = None,
        passed: Collection[str] = (),
        is_skipped: Callable[[str], bool] | None = None,
        has_variables: bool = True,
    ) -> None:
        """`is_skipped` is given where only some statements ran, and tells which names those lack."""
        self.__session = session
        self.__reference = reference
        self.__passed = passed
        self.__is_skipped = is_skipped
        self.__has_variables = has_variables
        # Saves a round trip for each call.
        self.__definitions: dict[str, Value] = {}
        self.__notes: list[Note] = []
        self.__flags: list[Note] = []

    def __getitem__(self, name: str) -> Value:
        if name in self.__definitions:
            return self.__definitions[name]
        if self.__is_skipped and self.__is_skipped(name):
            raise NeedsWholeRun
        value = self.__session.ask("lookup", name, handle=Handle(name))
        if handle_of(value).class_name in ("function", "type"):
            self.__definitions[name] = value
        elif not (self.__has_variables or handle_of(value).is_callable):
            raise NeedsWholeRun
        return value

    def __getattr__(self, name: str) -> Value:
        if name.startswith("__") and name.endswith("__"):
            raise AttributeError(name)
        return self[name]

    def keep(self, value: object) -> Value:
        """A copy of `value` that stays in the kernel, to use in several calls.

        Example::

            x = student.keep(torch.ones(3, requires_grad=True))
            student.loss(x).backward()
            expect_same(x.grad, [2.0, 2.0, 2.0])
        """
        return self.__session.ask("keep", value, handle=Handle("the argument"))

    def reread(self, value: Value) -> Value:
        """`value` as it is now, after calls that may have changed it.

        Example::

            items = student.keep([3, 1])
            student.sort_in_place(items)
            expect_same(student.reread(items), [1, 3])
        """
        return self.__session.ask("keep", value, handle=Handle(handle_of(value).label))

    def imported(self, module: str) -> Value:
        """A module as the student's code would import it: a library, or one of their own.

        Example::

            optimiser = student.imported("torch.optim").SGD(model.parameters(), lr=0.1)
        """
        return self.__session.ask("import", module, handle=Handle(module))

    def reseed(self, seed: int) -> None:
        """Seed the kernel's `random`, `np.random` and torch.

        Example::

            student.reseed(0)
            reference.reseed(0)
            expect_same(student.dropout(x), reference.dropout(x))
        """
        self.__session.ask("seed", int(seed))

    def note(self, id: str, message: Message | str, place: Place | None = None) -> None:
        """Give the student advice that changes no points.

        Example::

            student.note("slow", "This is right, and a matrix product would make it much faster.")
        """
        self.__notes.append(note(id, as_message(message), place))

    def with_working(
        self, helpers: Helpers, judge: Callable[[], None], *, own_checks: Sequence[str] = ()
    ) -> None:
        """Run `judge` with working helpers in place of the student's own, then with their own if that fails.

        `@check(working=...)` does this for a whole check. If the checks in `own_checks` passed and yet the parts
        crash together, a note says so.

        Example::

            student.with_working(["sigmoid"], lambda: expect_same(student.predict(X), reference.predict(X)))
        """
        try:
            with using_helpers(self, helpers):
                judge()
        except Mistake as mistake:
            mistake.about = self.__session.latest if mistake.about is None else mistake.about
            try:
                judge()
            except Mistake:
                raise mistake from None
            return
        if own_checks and all(check_id in self.__passed for check_id in own_checks):
            try:
                judge()
            except Crash as crash:
                self.__notes.append(parts_clash(crash.message, crash.place))
            except Mistake:
                pass


def _private(student: Student, name: str) -> Any:
    """Return a private attribute of a Student. A public one would hide a name of the student's."""
    return vars(student)[f"_Student__{name}"]


def notes_of(student: Student) -> list[Note]:
    return list(_private(student, "notes"))


def flag(student: Student, id: str, message: Message) -> None:
    """Ask staff to look at this student's verdict."""
    _private(student, "flags").append(note(id, message))


def flags_of(student: Student) -> list[Note]:
    return list(_private(student, "flags"))


def parts_clash(error: Message, place: Place | None) -> Note:
    """Return the note for functions that pass their own checks, and crash when one calls the other."""
    message = text("Each part is right alone, but together they crash: {error}", error=error)
    return note("parts_clash", message, place)


@contextmanager
def using_helpers(student: Student, helpers: Helpers) -> Iterator[None]:
    """Have the student's code call working helpers in place of its own, within the block."""
    session, reference, definitions = (
        _private(student, name) for name in ("session", "reference", "definitions")
    )
    for path in helpers:
        if isinstance(helpers, Mapping):
            helper, arity = helpers[path], len(inspect.signature(helpers[path]).parameters)
        elif reference is not None:
            helper, arity = _helper_of(reference, path), -1
        else:
            continue
        session.callbacks.helper_names[id(helper)] = path.rpartition(".")[2]
        session.ask("replace", path, helper, arity)
    definitions.clear()
    try:
        yield
    finally:
        definitions.clear()
        # A kernel that was stopped has nothing to restore.
        with suppress(Crash):
            session.ask("restore")


def _helper_of(reference: Student, path: str) -> Callable[..., ResultWithArguments | Value]:
    """Return a callback that runs the reference's own function or method.

    Whatever that changes in place is changed for the student too.
    """
    class_name, _, name = path.rpartition(".")
    session: Session = _private(reference, "session")

    def function(*args: Any, **kwargs: Any) -> ResultWithArguments | Value:
        if (upstream := kwargs.pop(autograd.UPSTREAM, None)) is not None:
            return reference.imported(autograd.__name__).gradients(reference[name], args, kwargs, upstream)
        return _with_arguments(reference[name](*args, **kwargs), [], kwargs)

    def method(attributes: dict[str, Any] | None, *args: Any, **kwargs: Any) -> ResultWithArguments:
        if attributes is None:
            return _with_arguments(getattr(reference[class_name], name)(*args, **kwargs), [None], kwargs)
        instance = session.ask("instance", reference[class_name], attributes)
        answer = session.get(instance, name)(*args, **kwargs)
        return _with_arguments(answer, [session.get(instance, "__dict__")], kwargs)

    vars(method)["takes_attributes"] = True
    return method if class_name else function


def _with_arguments(answer: Value, first: list[Any], kwargs: dict[str, Any]) -> ResultWithArguments:
    """Pair `answer` with its call's arguments as they are now. `first` goes before the positional ones."""
    arguments = arguments_of(answer)
    positional = len(arguments) - len(kwargs)
    named = dict(zip(kwargs, arguments[positional:], strict=True))
    return ResultWithArguments(answer, [*map(copy_of, first), *arguments[:positional]], named)
