"""The `expect_` functions: each fails the check, with a message, unless an answer is as it should be."""

import contextlib
import math
from collections.abc import Iterator, Sequence
from typing import Any

from grader.checks.comparison import Comparison
from grader.checks.mistakes import Expected, Mistake, failed_assert
from grader.checks.readers import BYTES_PER_NUMBER, is_pandas, numbers_in
from grader.checks.values import Handle, Value, arguments_of, copy_of, handle_of, label_of
from grader.feedback.relations import related
from grader.model.messages import text
from grader.sandbox.guest.codec import Encoder, decode

# A wrong result, and the mistake that gives it: a Mistake, or the arguments of one.
Wrong = tuple[Any, ...]
# The kernel's encoding of a value can be this many times the size of an equal one, as a list is of an array.
ROOM_FACTOR = BYTES_PER_NUMBER / 8


def expect_same(
    answer: object,
    expected: object,
    *wrong: Wrong,
    tolerance: float | None = None,
    ordered: bool = True,
    row_labels: bool = True,
) -> None:
    """Fail unless `answer` is `expected`, which may be a Value of the reference, and nested in any way.

    Each number must be within `tolerance` of its own expected value: by default 1e-5 of it, and exactly where
    both are integers. Each of `wrong` is a wrong result followed by the id, the message and the hint of the
    mistake that gives it. `ordered=False` takes the items or rows in any order, and `row_labels=False` ignores a
    table's index.

    Example::

        expect_same(student.mse(a, b), 0.5, (2.0, "not_averaged", "The errors are added up, but not averaged."))
    """
    _expect(Comparison(tolerance, ordered, row_labels), answer, expected, wrong)


def expect_close(answer: object, expected: object, *wrong: Wrong, tolerance: float | None = None) -> None:
    """As `expect_same`, where only the numbers matter: an answer with no labels is taken by position.

    Example::

        expect_close(student.column_means(table), table.mean())   # a list, an array or a Series
    """
    expected = copy_of(expected)
    if isinstance(expected, list | tuple):
        # As one array, so that a message tells its whole shape.
        with contextlib.suppress(Mistake):
            if not any(map(is_pandas, expected)):
                expected = numbers_in(expected, "")
    _expect(Comparison(tolerance, labels_optional=True), answer, expected, wrong)


def expect_unchanged(answer: Value, *, credit: float = 0, id: str = "argument_changed") -> None:
    """Fail if the call that gave `answer` changed any of its arguments. `credit` is the share then earned.

    Example::

        scaled = student.standardise(X)
        expect_unchanged(scaled, credit=0.5)
    """
    handle = handle_of(answer)
    if _has_same_arguments(handle):
        return
    for number, (now, sent) in enumerate(zip(arguments_of(answer), _sent_arguments(handle), strict=True), 1):
        if _is_plain(sent) and not Comparison(tolerance=1e-12).is_same(now, sent):
            message = text(
                "{name} changes what the caller gave it as argument {number}.",
                name=handle.label,
                number=number,
            )
            hint = "`-=` and assigning to an element change an array in place. Work on a copy."
            mistake = Mistake(id, message, hint, credit=credit, about=now)
            mistake.expected = Expected(sent, is_same=Comparison(tolerance=1e-12).is_same)
            raise mistake


@contextlib.contextmanager
def expecting(value: object, *, example: bool = False) -> Iterator[None]:
    """Have the student's snippet show `value` as the right answer, if a check of your own fails within.

    It judges nothing. `example=True` says that other answers are right too.

    Example::

        with expecting([3, 1, 2], example=True):
            assert sorted(read(student.shuffled([1, 2, 3]))) == [1, 2, 3], "Some items are lost."
    """
    try:
        yield
    except (Mistake, AssertionError) as error:
        mistake = failed_assert(error)
        if not (mistake.expected and mistake.expected.is_same):
            mistake.expected = Expected(copy_of(value), example, is_of_whole=True)
        raise mistake.with_traceback(error.__traceback__) from None


def _expect(comparison: Comparison, answer: object, expected: object, wrong: Sequence[Wrong]) -> None:
    expected = copy_of(expected)
    if isinstance(expected, Iterator) and not isinstance(expected, Value):
        expected = list(expected)
    got = copy_of(answer, ROOM_FACTOR * _size(expected) if _may_be_large(answer) else 0)
    try:
        comparison.expect(got, expected, label_of(answer))
    except Mistake as difference:
        named = (_mistake(*named) for result, *named in wrong if comparison.is_same(got, result))
        mistake = next(named, None) or related(difference, comparison, _sizes_handed_over(answer))
        mistake.about = answer if isinstance(answer, Value) else None
        mistake.expected = Expected(expected, is_same=comparison.is_same)
        raise mistake from None


def _mistake(first: Any, *others: Any) -> Mistake:
    """Build the mistake of a `Wrong`, from a Mistake or from the arguments of one."""
    if not isinstance(first, Mistake):
        return Mistake(first, *others)
    # A copy, since the same one may stand in several checks and serve a whole class.
    return Mistake(first.id, first.message, first.hint, credit=first.credit, picture=first.picture)


def _has_same_arguments(answer: Handle) -> bool:
    """Whether a call's arguments are still exactly as they were sent. This takes one request for them all."""
    if answer.session is None or answer.call is None:
        return False
    path, (_, args, kwargs) = answer.call
    now = answer.session.ask("keep", Value(Handle("", answer.session, path)))
    return bool(handle_of(now).encoded == list(map(_as_sent_back, [*args, *kwargs["dict"][1]])))


def _as_sent_back(sent: Any) -> Any:
    """Return an encoded argument as a kernel would send it back: a callback comes without its name."""
    return {"callback": sent["callback"][:1]} if isinstance(sent, dict) and "callback" in sent else sent


def _sent_arguments(answer: Handle) -> list[Any]:
    """Return copies of a call's arguments as they were sent, with a placeholder for what is not plain data."""
    assert answer.call
    placeholders = dict.fromkeys(("handle", "callback", "iterator", "pickle"), lambda *parts: object())
    _, args, kwargs = decode(answer.call[1], placeholders)
    return [*args, *kwargs.values()]


def _sizes_handed_over(answer: object) -> set[int]:
    """Return the lengths and dimensions of the arguments of the call that gave `answer`."""
    handle = handle_of(answer) if isinstance(answer, Value) else None
    if not (handle and handle.session and handle.call):
        return set()
    sizes: set[int] = set()
    for argument in _sent_arguments(handle):
        shape = getattr(argument, "shape", (len(argument),) if isinstance(argument, list | tuple) else ())
        sizes.update([*shape, math.prod(shape)])
    return sizes


def _may_be_large(answer: object) -> bool:
    return isinstance(answer, Value) and not handle_of(answer).is_copied


def _size(value: object) -> float:
    encoder = Encoder(lambda other: None)
    encoder.encode(value)
    return encoder.size


def _is_plain(value: object) -> bool:
    """Whether the codec can encode all of `value`."""
    others: list[object] = []
    Encoder(others.append).encode(value)
    return not others
